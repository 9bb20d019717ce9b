/*
 * Finds an offset's rule in a chunk, in BPF and in plain C. The includer first defines
 * unwind_word(words, index), which gives a word of the pool.
 */
#pragma once

#include "bpf/abi/table.h"

/* The index of the rule's first word. */
shared_inline __u32 unwind_search(const void *words, const struct chunk *chunk, __u64 offset)
{
	/* The largest row that this offset could have. */
	__u64 limit = (__u32)(offset << RULE_INDEX_BITS) | (MAX_CHUNK_RULES - 1);
	__u32 row = chunk->rows, count = chunk->row_count;

	for (int i = 0; i < CHUNK_SHIFT && count > 1; i++) {
		__u32 half = count / 2;
		/* All ones if the row is too far. A branch would double the verifier's paths. */
		__u64 too_far = (__s64)(limit - unwind_word(words, row + half)) >> 63;

#ifdef __bpf__
		asm volatile("" : "+r"(too_far));
#endif
		row += half & ~too_far;
		count -= half;
	}
	return chunk->rules + RULE_WORDS * (unwind_word(words, row) & (MAX_CHUNK_RULES - 1));
}
