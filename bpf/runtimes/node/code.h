/* From an address to V8's compiled code, and from there to a place in a script. */
#pragma once

#include "bpf/runtimes/node/objects.h"

#define CODE_ALIGNMENT 32
#define CODE_KIND_MASK 15
#define MAX_CODE_SIZE (512 << 10) /* V8 optimises no function that would be larger */
#define MAX_TABLE_ENTRIES 16384
#define MAX_ENTRY_SIZE 16

/* ---- Nothing leads from an address to its code, so the start of that is searched for ---- */

/* Whether an object with instructions starts at that offset in the block. */
shared_inline bool starts_code(const struct v8_layout *layout, struct v8_state *v8, __u32 offset)
{
	__u64 map = unaligned_word(&v8->block[offset % BLOCK_SIZE]);

	if (!is_object(map) ||
	    (map != v8->instructions_map &&
	     (__u16)memory_word(untagged(map) + MAP_TYPE) != layout->instructions_type))
		return false;
	v8->instructions_map = map;
	return true;
}

/* Looks from v8->scan_at down to the start of its block. Returns whether the search goes on. */
shared_function int scan_block(void)
{
	ENTER_V8;

	__u64 block = v8->scan_at & -(__u64)BLOCK_SIZE;

	if (v8->scan_at < v8->scan_end || !read_memory(block, v8->block, BLOCK_SIZE))
		return false;
#pragma GCC unroll 1
	for (__u32 i = 0; i < BLOCK_SIZE / CODE_ALIGNMENT; i++, v8->scan_at -= CODE_ALIGNMENT) {
		if (v8->scan_at < block)
			break;
		if (starts_code(layout, v8, v8->scan_at - block)) {
			v8->code.object = v8->scan_at + 1;
			return false;
		}
	}
	return true;
}

DEFINE_LOOP(scan_block)

/* Fills in v8->code, and returns whether it has found any that is at most about that large. */
shared_function int find_code(__u64 pc, __u32 size)
{
	ENTER_V8;

	struct v8_code *code = &v8->code;

	*code = (struct v8_code){};
	v8->scan_at = (pc & -(__u64)CODE_ALIGNMENT) - layout->instructions;
	v8->scan_end = v8->scan_at - size;
	repeat(MAX_CODE_SIZE / BLOCK_SIZE, scan_block);
	w->missed_memory = false; /* instructions may look like pointers */
	code->start = v8->scan_at + layout->instructions;
	if (layout->has_own_object)
		code->object = field(code->object, 8);
	if (pc - code->start > (__u32)field(code->object, layout->code_size))
		code->object = 0;
	code->kind = field(code->object, layout->code_flags) & CODE_KIND_MASK;
	code->data = field(code->object, layout->code_data);
	return code->object != 0;
}

/* The function that optimised code was made for. */
shared_inline __u64 outer_function(const struct v8_layout *layout, const struct v8_code *code)
{
	__u64 outer = element(code->data, layout->outer_function);

	return layout->wraps_outer_function ? field(outer, 8) : outer;
}

/* ---- Tables ---- */

shared_inline void begin_table(struct table_walk *table, __u64 array, __u64 wanted)
{
	__u64 start = untagged(array) + ARRAY_DATA;

	*table = (struct table_walk){ .at = start, .wanted = wanted };
	table->end = start + (__u32)small_integer(field(array, ARRAY_LENGTH));
}

/* Seven bits a byte, the lowest first. */
shared_inline __u64 read_table_number(struct v8_state *v8)
{
	struct table_walk *table = &v8->table;
	__u64 left = table->end - table->at, value = 0;

	if (table->at - table->block_at > BLOCK_SIZE - MAX_ENTRY_SIZE) {
		table->block_at = table->at;
		left = left < BLOCK_SIZE ? left : BLOCK_SIZE;
		asm volatile("" : "+r"(left));
		if (left > BLOCK_SIZE || !read_memory(table->at, v8->block, left))
			table->end = 0;
	}

	__u64 bytes = unaligned_word(&v8->block[(table->at - table->block_at) % BLOCK_SIZE]);

#pragma GCC unroll 8
	for (__u32 i = 0; i < 8; i++, bytes >>= 8) {
		value |= (bytes & 0x7f) << 7 * i;
		table->at++;
		if (!(bytes & 0x80))
			break;
	}
	return value;
}

/* An entry is a step in the code, and a step in the position with its sign in the lowest bit. */
shared_function int pass_position(void)
{
	ENTER_V8;

	struct table_walk *table = &v8->table;

	if (table->at >= table->end)
		return false;
	table->offset += read_table_number(v8) >> (layout->position_flags & 7);
	if (table->offset > table->wanted)
		return false;

	__u64 step = read_table_number(v8);

	table->position += step >> 1 ^ -(step & 1);
	return true;
}

DEFINE_LOOP(pass_position)

/* The last position at or before an offset; or 0. The table may not have been made yet. */
shared_function __u64 find_position(__u64 array, __u64 offset)
{
	ENTER_V8;

	begin_table(&v8->table, array, offset);
	if (v8->table.end - v8->table.at > (__u64)MAX_TABLE_ENTRIES * MAX_ENTRY_SIZE)
		return 0;
	repeat(MAX_TABLE_ENTRIES, pass_position);
	return v8->table.offset > offset || v8->table.at == v8->table.end ? v8->table.position : 0;
}

/* A position has a flag for C++, an offset in the script and an inlined call, each plus one. */
shared_inline __u64 position_in_script(__u64 position)
{
	return position & 1 ? 0 : position >> 1 & ((1 << 30) - 1);
}

shared_inline __u64 position_inlining(__u64 position)
{
	return position >> 31 & 0xffff;
}

#define BYTECODE_WIDE 0
#define BYTECODE_EXTRA_WIDE 1

/* Baseline code's table has the size of the instructions of each bytecode. */
shared_function int pass_bytecode(void)
{
	ENTER_V8;

	struct table_walk *table = &v8->table;

	if (table->at >= table->end)
		return false;
	table->offset += read_table_number(v8);
	if (table->offset >= table->wanted)
		return false;

	__u64 code = memory_word(table->bytecode + table->position);
	bool has_prefix = (__u8)code <= BYTECODE_EXTRA_WIDE;
	__u32 size = layout->bytecode_sizes[(__u8)(has_prefix ? code >> 8 : code)];

	table->position += size % (1 << BYTECODE_SIZE_BITS);
	if (has_prefix)
		table->position += 1 + (size >> BYTECODE_SIZE_BITS) * ((__u8)code ? 3 : 1);
	return true;
}

DEFINE_LOOP(pass_bytecode)

/* The offset of the bytecode that v8->code runs at an address; or -1. */
shared_function int find_bytecode(__u64 pc, __u64 bytecode)
{
	ENTER_V8;

	struct table_walk *table = &v8->table;

	begin_table(table, field(v8->code.object, layout->code_positions), pc - v8->code.start);
	table->bytecode = untagged(bytecode) + layout->bytecode_data;
	table->offset = read_table_number(v8); /* of the prologue */
	if (table->offset >= table->wanted)
		return 0;
	if (!layout->bytecode_sizes[BYTECODE_WIDE])
		return -1;
	repeat(MAX_TABLE_ENTRIES, pass_bytecode);
	return table->offset >= table->wanted ? (int)table->position : -1;
}
