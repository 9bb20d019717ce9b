/* From a frame to its function and line. Part of lua/step.h. */
#pragma once

#include "bpf/runtimes/lua/state.h"

#define MAX_FUNCTION_SEARCH 4096 /* instructions */

shared_inline __u64 prototype_field(const struct luajit_state *lj, __u8 offset)
{
	return unaligned_word(&lj->prototype[offset]);
}

/* Reads the prototype whose bytecode starts at `start`. With `code`, that must lie in it. */
shared_function int read_prototype(__u64 start, __u64 code)
{
	ENTER_LUAJIT;

	lj->found = start;
	return start >> 16 && read_memory(start - PROTOTYPE_SIZE, lj->prototype, PROTOTYPE_SIZE) &&
	       lj->prototype[OBJECT_TYPE] == TYPE_PROTOTYPE &&
	       (!code || code - start <= 4ULL * (__u32)prototype_field(lj, PROTOTYPE_CODE_COUNT));
}

/* The function of the frame at `base`, or 0. */
shared_inline __u64 function_at(__u64 base)
{
	__u64 function = memory_word(base - 16) & REFERENCE_MASK;

	return is_of_type(function, TYPE_FUNCTION) ? function : 0;
}

shared_inline bool is_in_lua(__u64 function)
{
	return !(__u8)memory_word(function + FUNCTION_BUILTIN);
}

shared_function int pass_instruction(void)
{
	ENTER_LUAJIT;

	lj->low -= 4;
	return (__u8)memory_word(lj->low) < OPCODE_FIRST_HEADER && !w->missed_memory;
}

DEFINE_LOOP(pass_instruction)

/* An inlined frame's function may be in a register, but its bytecode leads back to a header. */
shared_function int find_prototype(__u64 code)
{
	ENTER_LUAJIT;

	__u64 key = id_mix(w->salt, code);
	struct memo memo = {};

	if (memo_recall(key, &memo) && read_prototype(memo.more, code))
		return true;
	lj->low = code;
	repeat(MAX_FUNCTION_SEARCH, pass_instruction);
	memo = (struct memo){ .more = lj->low };
	memo_keep(key, &memo);
	return read_prototype(lj->low, code);
}

/* Of the prototype in hand. Each instruction but the header has its distance from the first. */
shared_inline __u32 line_of(const struct luajit_state *lj)
{
	__u64 index = (lj->code - lj->found) / 4, lines = prototype_field(lj, PROTOTYPE_LINES);
	__u32 count = prototype_field(lj, PROTOTYPE_LINE_COUNT), distance = 0;
	__u64 size = count < 1 << 8 ? 1 : count < 1 << 16 ? 2 : 4;

	if (!lj->code || !lines)
		return 0;
	if (index >= 2)
		read_memory(lines + (index - 2) * size, &distance, size);
	return (__u32)prototype_field(lj, PROTOTYPE_FIRST_LINE) + distance;
}

/* A function has no name. It is sent with its first line for one, unless that was stripped. */
shared_function int send_function(__u64 id)
{
	ENTER_LUAJIT;

	struct code_record *record = current_code();
	__u64 chunk = prototype_field(lj, PROTOTYPE_CHUNK);
	__u32 length = memory_word(chunk + STRING_LENGTH);

	if (!record)
		return false;
	code_begin(record, w, id);
	record->first_line = prototype_field(lj, PROTOTYPE_FIRST_LINE);
	if (prototype_field(lj, PROTOTYPE_LINES))
		code_add_number(record->first_line);
	/* A chunk that was loaded from a string may be named by all of its text. */
	if ((__u8)memory_word(chunk + STRING_BYTES) == '@' ||
	    (__u8)memory_word(chunk + STRING_BYTES) == '=')
		record->source_size =
			code_append(chunk + STRING_BYTES + 1,
				    length - 1 < MAX_CODE_NAME ? length - 1 : MAX_CODE_NAME);
	return code_end(w);
}

/* Adds the function of the frame in hand. Returns STEP_SKIP for one that is not in Lua. */
shared_function int add_lua_function(void)
{
	ENTER_LUAJIT;

	if (lj->trace_base && lj->base >= lj->trace_base) {
		if (!lj->code || !find_prototype(lj->code))
			return STEP_SKIP;
	} else {
		__u64 function = function_at(lj->base);

		/* While an error is thrown, a frame may have its thread there instead. */
		if (!function || !is_in_lua(function))
			return STEP_SKIP;
		if (!read_prototype(memory_word(function + FUNCTION_CODE), 0))
			return STEP_BROKEN;
		if (lj->code - lj->found > 4ULL * (__u32)prototype_field(lj, PROTOTYPE_CODE_COUNT))
			lj->code = 0;
	}

	__u64 chunk = prototype_field(lj, PROTOTYPE_CHUNK);
	__u64 id = id_mix(id_mix(id_mix(w->process, chunk), memory_word(chunk + STRING_HASH)),
			  prototype_field(lj, PROTOTYPE_FIRST_LINE));

	return (code_is_known(id) || send_function(id)) &&
			       add_function(id, w->with_lines ? line_of(lj) : 0)
		       ? STEP_FRAME
		       : STEP_BROKEN;
}
