/* The methods that an assembly has compiled ahead of time, in the ReadyToRun format. */
#pragma once

#include "runtimes/dotnet/image.h"

struct compiled_method {
	uint64_t function; /* its index among the image's; those up to the next method's are its
			      handlers */
	uint32_t row;	   /* 0 if it is another assembly's */
};

struct ready_to_run {
	uint64_t functions;
	uint32_t function_count;
	VEC(struct compiled_method) methods;
};

/* It stays empty if the image has none. Free its methods. */
void ready_to_run_read(struct ready_to_run *code, const struct image *image);

/* The row of the method at an address, and the range of that part of it; or 0. */
uint32_t ready_to_run_find(const struct ready_to_run *code, const struct image *image,
			   uint64_t address, uint64_t *start, uint64_t *end);
