/* Collects the unwind rows of one chunk of a file, and packs them as the pool holds them. */
#pragma once

#include "base/buffer.h"
#include "elf/answers.h"

struct row {
	uint64_t offset; /* in the chunk */
	struct rule rule;
};

struct rows {
	VEC(struct row) list;
	/* The window of virtual addresses being filled, and the chunk offset of its start. */
	uint64_t start, end, start_offset;
};

/*
 * `rule` holds from `address` until the next row. Add in rising order: a row that is not above the
 * last one replaces it. Rows outside the window are clipped.
 */
void rows_add(struct rows *rows, uint64_t address, struct rule rule);

void rows_pack(struct rows *rows, struct buffer *out);

static inline struct rule rule_of_kind(enum rule_kind kind)
{
	return (struct rule){ .kind = kind };
}
