/* An assembly's PE file, as it lies in a process's memory. All of this folder runs in a parser. */
#pragma once

#include "base/buffer.h"
#include "process/memory.h"

struct image {
	struct process_memory *memory;
	uint64_t base, headers;
	bool is_flat; /* it is mapped as it is in its file, and not section by section */
	uint32_t stamp;
	uint64_t metadata;     /* addresses, of its ECMA-335 root... */
	uint64_t ready_to_run; /* ...and of the header of its compiled code, or 0 */
};

#define PDB_GUID_SIZE 16

/* What cannot be read is 0. */
uint64_t memory_number(struct process_memory *memory, uint64_t address, size_t size);

/* Appends a string that ends with a NUL, or the first `most` bytes of it. */
void memory_add_string(struct process_memory *memory, uint64_t address, size_t most,
		       struct buffer *out);

/* False if no assembly starts at `base`. */
bool image_open(struct image *image, struct process_memory *memory, uint64_t base);

/* The id of the PDB that was written with it. False if it has none. */
bool image_pdb_guid(const struct image *image, uint8_t guid[PDB_GUID_SIZE]);
