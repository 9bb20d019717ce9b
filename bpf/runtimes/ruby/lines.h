/* From a frame's pc to its line. Part of runtimes/ruby.h. */
#pragma once

#include "bpf/runtimes/ruby/layout.h"

/*
 * How many entries of the table of instructions start at or before a position. The index has that
 * number outright for the first positions, and then a bit for each, in blocks with running totals.
 */
shared_inline __u64 ruby_rank(const void *source, __u64 index, __u64 position)
{
	enum {
		OUTRIGHT = 54,
		IN_WORD = 9,
		IN_BLOCK = 512,
		BLOCK_SIZE = 80
	};

	if (position < OUTRIGHT)
		return list_word(source, index + position / IN_WORD * 8) >> position % IN_WORD * 7 &
		       0x7f;

	__u64 block =
		index + 8 * OUTRIGHT / IN_WORD + (position - OUTRIGHT) / IN_BLOCK * BLOCK_SIZE;
	__u64 bit = (position - OUTRIGHT) % IN_BLOCK, word = bit / 64;

	return (__u32)list_word(source, block) +
	       (word ? list_word(source, block + 8) >> (word - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(list_word(source, block + 16 + 8 * word) << (63 - bit % 64));
}

/* Of the body in the block. 0 if a JIT has not yet set the frame's pc, which is then another's. */
shared_inline __u32 ruby_line(const struct list_walk *w, const void *source, __u64 pc)
{
	__u8 at = ruby_layout_of(&w->runtime)->body_instructions;
	__u64 position = (pc - list_field(w, BODY_CODE)) / 8, rank = 1;
	__u32 count = list_field(w, at + INSTRUCTIONS_COUNT);

	if (!w->with_lines || position > (__u32)list_field(w, BODY_WORDS))
		return 0;
	if (count > 1)
		rank = ruby_rank(source, list_field(w, at + INSTRUCTIONS_INDEX),
				 position - (position > 0));

	__s32 line = rank - 1 < count
			     ? (__s32)list_word(source,
						list_field(w, at) + (rank - 1) * INSTRUCTION_SIZE)
			     : 0;

	return line > 0 ? line : 0;
}
