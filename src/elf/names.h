/* Names for file offsets: found in the worker, sent as bytes, and checked when they are read. */
#pragma once

#include "base/cursor.h"
#include "elf/object.h"

struct name {
	const char *function; /* "" if unknown, as are the others */
	const char *full_function;
	const char *file;
	uint32_t line;
};

struct names {
	uint64_t function_offset; /* where the function starts; the offset itself if unknown */
	VEC(struct name) list;	  /* innermost first: all but the last were inlined. Never empty */
};

/*
 * Appends the answer for one offset. `code_offset` is where the file's code was mapped from, which
 * stands in for the program headers if only its debug file is at hand.
 */
void names_write(struct object *object, uint64_t offset, uint64_t code_offset, struct buffer *out);

/* Reads one answer into `names`, whose strings then point into the cursor's bytes. */
bool names_read(struct cursor *c, struct names *names);
