/*
 * Hands out runs of words in the pool of unwind rows. When there is no room, the owner that holds
 * the most loses its oldest run. One that is still hot comes back with its next deferred sample.
 */
#pragma once

#include "base/vec.h"

struct row_run {
	uint64_t first, words;
	uint64_t owner;
	uint64_t number; /* rises with each that is handed out */
	void *chunk;
};

/* Set the first three, and zero the rest. */
struct row_pool {
	size_t size;				/* in words */
	void (*evict)(void *data, void *chunk); /* its run is free afterwards */
	void *data;
	VEC(struct row_run) runs; /* by their first word */
	uint64_t allocations;
};

/* `words` is at most the pool's size. Returns the first, which is a multiple of RULE_WORDS. */
size_t row_pool_allocate(struct row_pool *pool, size_t words, uint64_t owner, void *chunk);
void row_pool_free(struct row_pool *pool, size_t first);
