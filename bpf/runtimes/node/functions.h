/* Adds the functions of one frame of JavaScript: interpreted, baseline, or optimised and inlined.
 */
#pragma once

#include "bpf/runtimes/node/maglev.h"
#include "bpf/runtimes/node/names.h"

/* The slots of a frame, from its frame pointer. The last two are an interpreted one's. */
#define SLOT_MARKER (-8) /* twice its type; or for JavaScript, a pointer */
#define SLOT_FUNCTION (-16)
#define SLOT_BYTECODE (-32)
#define SLOT_OFFSET (-40) /* from the tagged pointer to that */

#define REG_BYTECODE (TARGET_IS_ARM64 ? 20 : 12)
#define REG_OFFSET (TARGET_IS_ARM64 ? 19 : 9)

#define STP_AT_SP_16 0xa90103e0 /* arm64's stp x0, x0, [sp, #16] */
#define STP_ANY_REGISTERS 0xffff83e0

/* An entry has the call's position, and the index of its function among the literals. */
#define INLINING_SIZE 16
#define MAX_INLINED 64

/* A memo's `more` leads to the caller of an inlined function. One of these says how. */
#define CALL_AT_POSITION (1ULL << 63)
#define CALL_IN_EXIT (1ULL << 62) /* the rest is an exit, above eight bits of depth */

/*
 * Whether an interrupted prologue has yet to fill the marker's and the function's slots, which then
 * have those of an earlier call. On arm64, four registers are pushed as the lower two and then
 * these.
 */
shared_inline bool lacks_slots(const struct stack_walk *w)
{
	__u64 size = w->at.fp - w->at.sp;

	return size < 16 || (TARGET_IS_ARM64 && size == 32 &&
			     (memory_word(w->at.pc) & STP_ANY_REGISTERS) == STP_AT_SP_16);
}

/*
 * Reads the slots of the frame at w->at.fp. Sets v8->shared from them, with no check, and a key
 * that no other function has. False if the stack cannot be read.
 */
shared_function int read_frame(void)
{
	ENTER_V8;

	__u64 fp = w->at.fp, function = 0;
	bool is_whole = !w->is_interrupted || !lacks_slots(w);

	v8->marker = 0;
	if ((is_whole && !read_stack(fp + SLOT_MARKER, &v8->marker)) ||
	    (is_object(v8->marker) && !read_stack(fp + SLOT_FUNCTION, &function)) ||
	    !read_stack(fp, &v8->caller_fp) || !read_stack(fp + 8, &v8->return_address)) {
		w->missed_stack = true;
		return false;
	}
	v8->shared = inline_field(function, layout->function_shared);

	__u64 script = inline_field(v8->shared, layout->shared_script);

	if (script != v8->script) {
		v8->script = script;
		v8->script_number = inline_field(script, SCRIPT_ID);
	}
	v8->frame_key = id_mix(id_mix(w->salt, v8->shared), v8->script_number);
	w->missed_memory = false; /* a regular expression's frame has neither */
	return true;
}

/* Whether that is the bytecode of the frame's function. Closures move, so a late walk must ask. */
shared_function int is_own_bytecode(__u64 bytecode)
{
	ENTER_V8;

	__u64 data = field(v8->shared, SHARED_DATA);

	return type_of(bytecode) == layout->bytecode_type &&
	       (data == bytecode || field(data, layout->code_data) == bytecode ||
		field(data, 8) == bytecode);
}

/* Whether the frame has a number where an interpreted one keeps its offset. */
shared_inline bool has_offset(const struct stack_walk *w)
{
	return !(__u32)stack_word(w->at.fp + SLOT_OFFSET);
}

shared_inline bool looks_interpreted(const struct stack_walk *w)
{
	return has_offset(w) && is_own_bytecode(stack_word(w->at.fp + SLOT_BYTECODE));
}

/* The interpreter puts its offset in the frame only for calls. */
shared_inline __u32 bytecode_offset(const struct stack_walk *w, const struct v8_layout *layout,
				    __u64 bytecode)
{
	__u64 start = layout->bytecode_data - 1;
	__u64 offset = w->is_interrupted && register_value(REG_BYTECODE) == bytecode
			       ? register_value(REG_OFFSET) - start
			       : -1ULL;

	if (offset < (__u32)small_integer(field(bytecode, ARRAY_LENGTH)))
		return offset;
	offset = small_integer(stack_word(w->at.fp + SLOT_OFFSET));
	return offset < start ? 0 : offset - start;
}

shared_inline __u64 position_of_bytecode(const struct v8_layout *layout, __u64 bytecode,
					 __u32 offset)
{
	return position_in_script(
		find_position(field(bytecode, layout->bytecode_positions), offset));
}

/* False if the frame is not interpreted. */
shared_function int add_interpreted(void)
{
	ENTER_V8;

	__u64 bytecode = stack_word(w->at.fp + SLOT_BYTECODE);
	__u32 offset = w->with_lines ? bytecode_offset(w, layout, bytecode) : 0;
	__u64 key = id_mix(id_mix(v8->frame_key, bytecode), offset);

	if (!has_offset(w))
		return false;
	if (!memo_recall(key, &v8->function)) {
		if (!is_own_bytecode(bytecode) || !find_function(v8->shared))
			return false;
		v8->function.position =
			w->with_lines ? position_of_bytecode(layout, bytecode, offset) : 0;
		memo_keep(key, &v8->function);
	}
	return add_function(v8->function.object, v8->function.position);
}

/* Fills in v8->function from a position in optimised code. `more` is then that of its call, or 0.
 */
shared_function int read_inlining(__u64 position)
{
	ENTER_V8;

	__u64 shared = outer_function(layout, &v8->code), index = position_inlining(position);

	v8->function = (struct memo){ .position = position_in_script(position) };
	if (index) {
		__u64 inlinings = element(v8->code.data, layout->inlinings);
		__u64 at = ARRAY_DATA + (index - 1) * INLINING_SIZE;
		__s32 literal = (__s32)field(inlinings, at + 8);

		v8->function.more = field(inlinings, at) | CALL_AT_POSITION;
		if (literal >= 0)
			shared = element(element(v8->code.data, layout->literals), literal);
	}
	return find_function(shared);
}

/* The same from one of Maglev's exits. */
shared_inline bool read_exit(const struct stack_walk *w, const struct v8_layout *layout,
			     struct v8_state *v8, __u64 call)
{
	int depth = read_translation(call >> 8, (__u8)call);

	if (depth < 0)
		return (__u8)call == INNERMOST && read_inlining(0);

	__u64 shared = element(element(v8->code.data, layout->literals), v8->translation.literal);
	__u64 bytecode = field(shared, SHARED_DATA);

	if (type_of(bytecode) != layout->bytecode_type)
		bytecode = field(bytecode, layout->code_data);
	v8->function.position =
		w->with_lines ? position_of_bytecode(layout, bytecode, v8->translation.offset) : 0;
	v8->function.more = depth ? (call & ~(__u64)INNERMOST) | (depth - 1) : 0;
	return find_function(shared);
}

/* Where an address of optimised code is, in the form of a memo's `more`. */
shared_inline __u64 place_in_optimised(const struct stack_walk *w, const struct v8_layout *layout,
				       const struct v8_code *code, __u64 pc)
{
	__u64 positions = field(code->object, layout->code_positions);

	if (code->kind != layout->baseline_kind + 1U || !layout->opcode_count ||
	    field(positions, ARRAY_LENGTH))
		return find_position(positions, pc - code->start - 1) | CALL_AT_POSITION;

	int exit = find_exit(pc, !w->is_interrupted || pc != w->at.pc);

	return exit < 0 ? CALL_AT_POSITION : CALL_IN_EXIT | (__u64)exit << 8 | INNERMOST;
}

/* A frame that has called out is its code's, wherever its closure has gone since. */
shared_inline bool is_frames_code(const struct stack_walk *w, const struct v8_layout *layout,
				  const struct v8_state *v8, __u64 pc)
{
	return !w->is_interrupted || (w->is_late && pc != w->at.pc) ||
	       outer_function(layout, &v8->code) == v8->shared;
}

/* Fills in v8->function from baseline code, if that is the frame's. */
shared_inline bool read_baseline(struct stack_walk *w, const struct v8_layout *layout,
				 struct v8_state *v8, __u64 pc)
{
	__u64 bytecode = stack_word(w->at.fp + SLOT_BYTECODE);

	if (v8->code.kind != layout->baseline_kind || !is_own_bytecode(bytecode) ||
	    (v8->code.data != bytecode && field(v8->code.data, 8) != bytecode))
		return false;

	int offset = w->with_lines ? find_bytecode(pc, bytecode) : -1;

	v8->function = (struct memo){
		.position = offset < 0 ? 0 : position_of_bytecode(layout, bytecode, offset)
	};
	return find_function(v8->shared);
}

/* Code that takes the place of other code has other bytes, even for the same function. */
shared_inline __u64 compiled_key(const struct v8_state *v8, __u64 pc)
{
	return id_mix(id_mix(v8->frame_key, pc), memory_word(pc - 4));
}

/* Returns whether it has added a function. With no `call`, that is the innermost. */
shared_function int add_inlined(__u64 pc, __u64 key, __u64 call)
{
	ENTER_V8;

	key = id_mix(key, call);
	if (!memo_recall(key, &v8->function)) {
		if (!v8->code.object && !find_code(pc, MAX_CODE_SIZE))
			return false;
		if (!call && v8->code.kind > layout->baseline_kind) {
			if (!is_frames_code(w, layout, v8, pc))
				return false;
			call = place_in_optimised(w, layout, &v8->code, pc);
		}
		if (!(call & CALL_AT_POSITION ? read_inlining(call)
		      : call		      ? read_exit(w, layout, v8, call)
					      : read_baseline(w, layout, v8, pc)))
			return false;
		memo_keep(key, &v8->function);
	}
	return v8->function.object && add_function(v8->function.object, v8->function.position);
}

/* False if the address is not in compiled code of the frame's function. */
shared_function int add_compiled(__u64 pc, __u64 key)
{
	ENTER_V8;

	v8->code.object = v8->function.more = 0;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_INLINED; i++) {
		if (!add_inlined(pc, key, v8->function.more)) {
			if (i && w->status == WALK_DEFERRED)
				w->status = TRUNCATED_RUNTIME;
			return false;
		}
		if (!v8->function.more)
			return true;
	}
	w->status = TRUNCATED_DEPTH;
	return false;
}
