/*
 * Before Node 25, code from Maglev has no table of positions unless V8's own profiler runs. But
 * wherever it may be deoptimised, a "translation" lists the interpreted frames that it stands for.
 * That is at each call, and at each check of an assumption, which few loops are without.
 */
#pragma once

#include "bpf/runtimes/node/code.h"

/* Indices in deoptimisation data: from that of its inlinings, and then within each exit's entry. */
#define EXITS_START 1
#define EAGER_EXITS 2
#define FIRST_EXIT 4
#define EXIT_WORDS 3
#define EXIT_TRANSLATION 1

#define EAGER_EXIT_SIZE 4
#define SAFEPOINTS_HEADER 16
#define MAX_SEARCH_STEPS 20
#define MAX_OPERANDS 6
#define MAX_OPCODES 8192
#define LAST_INTERPRETED_FRAME 1 /* of the opcodes */
#define INNERMOST 0xff

/* ---- Which exit an address belongs to ---- */

shared_inline __u64 low_bytes(__u64 word, __u32 count)
{
	return word & ((1ULL << 8 * (count & 7)) - 1);
}

/* Returns the exit of the first call that returns at or after an offset, and its distance. */
shared_function __u64 find_safepoint(__u32 offset)
{
	ENTER_V8;

	__u64 table = v8->code.start + (__u32)field(v8->code.object, layout->code_size);
	__u64 head = memory_word(table + layout->safepoint_count);
	__u32 sizes = head >> 32, pc_size = sizes >> 4 & 7, exit_size = sizes >> 7 & 7;
	__u64 entry_size = 2 * pc_size + exit_size + 1 + (sizes >> 1 & 7);
	struct table_walk *search = &v8->table;

	search->at = 0;
	search->end = (__u32)head;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_SEARCH_STEPS; i++) {
		__u64 middle = (search->at + search->end) / 2;

		if (search->at >= search->end)
			break;
		if (low_bytes(memory_word(table + SAFEPOINTS_HEADER + middle * entry_size),
			      pc_size) < offset)
			search->at = middle + 1;
		else
			search->end = middle;
	}

	__u64 entry = memory_word(table + SAFEPOINTS_HEADER + search->at * entry_size);
	__u64 exit = low_bytes(entry >> 8 * pc_size, exit_size);

	if (!(sizes & 1) || search->at >= (__u32)head || !exit)
		return -1ULL;
	return (low_bytes(entry, pc_size) - offset) << 32 | (exit - 1);
}

/* Where a conditional jump at that offset in the block goes, from there; or 0. */
shared_inline __s64 jump_in_block(const struct v8_state *v8, __u32 at)
{
	if (TARGET_IS_ARM64 && at % 4)
		return 0;
	return conditional_jump(unaligned_word(&v8->block[at % BLOCK_SIZE]));
}

/* Tries the next place outwards from the block's middle. It ends at a jump to an exit. */
shared_function int pass_instruction(void)
{
	ENTER_V8;

	struct table_walk *search = &v8->table;
	__u64 distance = ++search->offset / 2;
	__u64 at = BLOCK_SIZE / 2 + (search->offset & 1 ? distance : -distance);
	__s64 jump = jump_in_block(v8, at);
	__u64 target = search->block_at + at + jump - search->at;

	if (distance >= search->wanted)
		return false;
	if (!jump || target >= search->end - search->at || target % EAGER_EXIT_SIZE)
		return true;
	search->position = target / EAGER_EXIT_SIZE;
	return false;
}

DEFINE_LOOP(pass_instruction)

shared_inline __u32 exit_number(const struct v8_layout *layout, const struct v8_code *code,
				__u64 index)
{
	return small_integer(element(code->data, layout->inlinings + index));
}

/* A return address has its own exit. Any other counts for the nearest check or call. Or -1. */
shared_function int find_exit(__u64 pc, __u32 is_return)
{
	ENTER_V8;

	struct table_walk *search = &v8->table;
	__u64 call = find_safepoint(pc - v8->code.start), distance = call >> 32;
	__u64 exits = v8->code.start + exit_number(layout, &v8->code, EXITS_START);

	if (is_return || pc >= exits)
		return distance ? -1 : (int)call;
	*search = (struct table_walk){
		.at = exits,
		.end = exits + (__u64)EAGER_EXIT_SIZE * exit_number(layout, &v8->code, EAGER_EXITS),
		.block_at = pc - BLOCK_SIZE / 2,
		.wanted = distance < BLOCK_SIZE / 2 ? distance : BLOCK_SIZE / 2 - 8,
		.position = distance < BLOCK_SIZE / 2 ? (__u32)call : -1ULL,
	};
	if (read_memory(search->block_at, v8->block, BLOCK_SIZE))
		repeat(BLOCK_SIZE, pass_instruction);
	return (int)search->position;
}

/* ---- Its translation: opcodes, of which a run may be the same as in an earlier one ---- */

shared_inline __u32 read_operand(__u64 *at)
{
	__u64 bytes = memory_word(*at);
	__u32 value = 0;

#pragma GCC unroll 5
	for (__u32 i = 0; i < 5; i++, bytes >>= 8) {
		value |= (bytes & 0x7f) << 7 * i;
		++*at;
		if (!(bytes & 0x80))
			break;
	}
	return value;
}

/* Returns the opcode. Those of frames start with two operands that are wanted. */
shared_inline __u32 read_opcode(const struct v8_layout *layout, struct translation *translation,
				__u64 *at)
{
	__u8 opcode = memory_word((*at)++);

	translation->operands_left = layout->operand_counts[opcode % MAX_OPCODE_KINDS];
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_OPERANDS; i++) {
		if (!translation->operands_left--)
			break;
		translation->operands[i] = read_operand(at);
	}
	return opcode;
}

shared_function int pass_opcode(void)
{
	ENTER_V8;

	struct translation *t = &v8->translation;
	__u32 byte = t->matching ? 0 : (__u8)memory_word(t->at), opcode = 0;

	/* The last opcode has the run's length as an operand. Those beyond stand for short runs. */
	if (byte + 1 >= layout->opcode_count) {
		t->at++;
		t->matching = byte >= layout->opcode_count ? byte - layout->opcode_count
							   : read_operand(&t->at);
		return true;
	}
	if (t->earlier)
		opcode = read_opcode(layout, t, &t->earlier);
	if (t->matching)
		t->matching--;
	else
		opcode = read_opcode(layout, t, &t->at);
	if (opcode > layout->last_frame_opcode)
		return true;
	/* A signed operand has its sign in the lowest bit. A function's entry is at offset -1. */
	if (opcode <= LAST_INTERPRETED_FRAME && t->depth++ <= t->wanted) {
		t->offset = t->operands[0] & 1 ? 0 : t->operands[0] >> 1;
		t->literal = t->operands[1] >> 1;
	}
	return --t->frames_left > 0;
}

DEFINE_LOOP(pass_opcode)

/* Finds the interpreted frame that is so deep, and returns how deep it is; or -1. */
shared_function int read_translation(__u32 exit, __u32 depth)
{
	ENTER_V8;

	struct translation *t = &v8->translation;
	__u64 start = untagged(element(v8->code.data, 0)) + ARRAY_DATA +
		      exit_number(layout, &v8->code,
				  FIRST_EXIT + (__u64)exit * EXIT_WORDS + EXIT_TRANSLATION);

	*t = (struct translation){ .at = start + 1, .wanted = depth };

	__u32 back = read_operand(&t->at);

	t->frames_left = read_operand(&t->at) >> 1;
	t->earlier = back ? start - back : 0;
	t->at = start;
	repeat(MAX_OPCODES, pass_opcode);
	if (t->frames_left || !t->depth)
		return -1;
	return (int)(depth < t->depth ? depth : t->depth - 1);
}
