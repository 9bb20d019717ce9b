/* The methods that CoreCLR has compiled in the process, from its own structures. */
#pragma once

#include "runtimes/dotnet/image.h"

struct jitted_method {
	uint64_t start, end;
	bool is_replacement; /* of a running loop: its first version's frame is still its caller */
	uint64_t name;	     /* of one that was emitted at run time, which has no row */
	uint64_t image;	     /* the base of its assembly, or 0 */
	uint32_t row;
	uint64_t debug_info;
};

/* False if the address is in no method. `version` is the runtime's major one. */
bool jitted_find(struct process_memory *memory, unsigned int version, uint64_t address,
		 struct jitted_method *method);

/* Finds the IL that an address was compiled from, and shrinks the method's range to that. */
bool jitted_find_il(struct process_memory *memory, unsigned int version, uint64_t address,
		    struct jitted_method *method, uint32_t *il_offset);
