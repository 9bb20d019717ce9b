/* Go's own table of functions, .gopclntab, as Go 1.18 to 1.27 write it. Stripping leaves it. */
#pragma once

#include "elf/elf_file.h"
#include "elf/source_frame.h"

struct go_table {
	struct cursor names, units, files, values, functions;
	struct cursor funcdata;
	uint64_t text;
	uint64_t start, end; /* the code covered; both 0 without a table */
	uint32_t count;
	uint32_t quantum, word;
	bool since_1_20;
};

#define GO_TOP_FRAME (1 << 0)
#define GO_WRITES_SP (1 << 1)

struct go_function {
	uint64_t start, end;
	const char *name;
	uint32_t sp_values, file_values, line_values, inline_values; /* 0 for none */
	uint32_t unit;
	uint32_t inline_tree; /* in funcdata; GO_NO_FUNCDATA for none */
	uint8_t flags;
};

#define GO_NO_FUNCDATA UINT32_MAX

/* Steps through one of a function's tables: `value` holds from `start` until `end`. */
struct go_values {
	struct cursor bytes;
	uint64_t start, end;
	int32_t value;
	uint32_t quantum;
	bool begun;
};

/* False, leaving an empty table, if there is none at `location`. It borrows from `file`. */
bool go_table_init(struct go_table *table, const struct elf_file *file,
		   const struct go_location *location);

static inline bool go_table_covers(const struct go_table *table, uint64_t address)
{
	return address >= table->start && address < table->end;
}

/* The index of the function that holds a covered address. */
uint32_t go_table_index(const struct go_table *table, uint64_t address);
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
			      uint32_t offset);
bool go_values_next(struct go_values *values);

/* Appends the frames at `address`. False if it is not Go code. */
bool go_table_frames(const struct go_table *table, uint64_t address, source_frame_vec *frames);

/* Whether the inlined calls at funcdata's address make sense. True if there are none to check. */
bool go_table_inlining_is_sound(const struct go_table *table);

/* How much of the bytes at the table's address, and at funcdata's, is of use. */
void go_table_extent(const struct go_table *table, uint64_t *table_size, uint64_t *funcdata_size);
