/*
 * Steps through V8's frames. See unwind/on_stack.h for what a runtime's file defines.
 *
 * Every frame hangs from the frame pointer, and one of JavaScript has its function in a slot. The
 * address adds what is inlined, and the line. V8's own builtins, the interpreter among them, lie in
 * its file with no unwind data. They are stepped here too, and added as native frames.
 */
#pragma once

#include "bpf/runtimes/node/functions.h"

#define GRANULE_SHIFT 21
#define BUILTINS_SLACK (128 << 10)
#define MAX_ENTRY_CODE 1024
#define MAX_PUSHED_WORDS 4
#define LONG_SEARCH (16 << 10)
#define KEY_OF_NO_CODE 1 /* apart from add_inlined()'s calls, which are 0 or have a high bit */
#define ENTRY_FRAME_SIZE (TARGET_IS_ARM64 ? 160 : 16) /* above the frame pointer */

shared_inline __u64 granule_key(const struct stack_walk *w, __u64 address)
{
	return id_mix(w->salt + 1, address >> GRANULE_SHIFT);
}

/*
 * V8 may map its builtins again near its heap, or copy them there. Only the native unwinder can
 * look up a mapping, so each is remembered when a turn begins in it. The memo has the range, and
 * what to add to an address for its offset in the file; or 0 for a copy.
 */
shared_function int runtime_begin(void)
{
	ENTER_V8;

	struct walk *walk = current_walk();

	if (!walk)
		return false;

	const struct vma *vma = &walk->vma;
	__u64 shift = vma->offset - vma->start, size = w->runtime.own_end - w->runtime.own_start;
	__u64 start =
		w->runtime.own_start > vma->offset ? w->runtime.own_start - shift : vma->start;
	__u64 end = w->runtime.own_end - shift < vma->end ? w->runtime.own_end - shift : vma->end;

	v8->has_left = v8->last_sent = v8->script = v8->script_number = 0;
	if (vma->file == w->file)
		v8->builtins = (struct memo){ start, end, shift };
	else if (!vma->file && vma->end - vma->start - size + BUILTINS_SLACK < 2 * BUILTINS_SLACK)
		v8->builtins = (struct memo){ vma->start, vma->end, 0 };
	else
		v8->builtins = (struct memo){};
	if (v8->builtins.object) {
		memo_keep(granule_key(w, w->at.pc), &v8->builtins);
		memo_keep(granule_key(w, v8->builtins.object), &v8->builtins);
		memo_keep(granule_key(w, v8->builtins.position - 1), &v8->builtins);
	}
	return true;
}

shared_inline bool range_holds(const struct memo *range, __u64 address)
{
	return address - range->object < range->position - range->object;
}

shared_function int is_builtin(__u64 pc)
{
	ENTER_V8;

	struct memo range;

	if (range_holds(&v8->builtins, pc))
		return true;
	if (!memo_recall(granule_key(w, pc), &range) || !range_holds(&range, pc))
		return false;
	v8->builtins = range;
	return true;
}

shared_inline __u64 position_of_pc(const struct stack_walk *w)
{
	return w->at.pc - !w->is_interrupted;
}

/* Wasm and regular expressions, which a perf map may name. */
shared_inline int add_unnamed(const struct stack_walk *w)
{
	struct walk *walk = current_walk();

	if (walk)
		walk->met_jit = true;
	return add_raw_frame(w->process, position_of_pc(w) | FRAME_JIT_BIT);
}

/*
 * The word may be left from a call that C++ made earlier. The search for its code then takes as
 * long as fifty samples, so a long one that fails is remembered. A short one may only have met a
 * page that is away for the moment.
 */
shared_inline bool add_if_compiled(struct v8_state *v8, __u64 pc)
{
	__u64 key = compiled_key(v8, pc), no_code = id_mix(key, KEY_OF_NO_CODE);

	if (memo_recall(no_code, &v8->function))
		return false;
	v8->scan_at = pc;
	if (add_compiled(pc, key))
		return true;
	if (!v8->code.object && pc - v8->scan_at > LONG_SEARCH)
		memo_keep(no_code, &(struct memo){});
	return false;
}

/* Code with no frame of its own was interrupted. Its return address is near the top of the stack.
 */
shared_inline bool add_caller_of_leaf(struct stack_walk *w, struct v8_state *v8)
{
#pragma GCC unroll 1
	for (__u64 i = 0; i <= MAX_PUSHED_WORDS; i++) {
		__u64 at = w->at.sp + 8 * (i - TARGET_IS_ARM64);
		__u64 pc = TARGET_IS_ARM64 && !i ? register_value(REG_RETURN) : stack_word(at);

		if (at + 8 >= w->at.fp || is_builtin(pc))
			break;
		if (follows_call(pc) && add_if_compiled(v8, pc))
			return true;
	}
	w->missed_memory = false;
	return false;
}

/* Only a full collection moves bytecode. Other functions may then lie where the frames' did. */
shared_inline bool has_lost_bytecode(const struct stack_walk *w, const struct v8_layout *layout)
{
	__u64 bytecode = stack_word(w->at.fp + SLOT_BYTECODE);

	return !w->is_interrupted && has_offset(w) && is_object(bytecode) &&
	       type_of(bytecode) != layout->bytecode_type;
}

/* Of a frame whose own address is not known, or is a builtin's. It may be no JavaScript's. */
shared_function int add_by_frame(void)
{
	ENTER_V8;

	if (v8->shared && add_interpreted())
		return 0;

	bool has_function = v8->shared && type_of(v8->shared) == layout->shared_type;
	__u64 script = field(v8->shared, layout->shared_script);

	/* A function of JavaScript's own, or one that Wasm exports, runs a builtin that has been
	 * added. */
	if (has_function && (type_of(script) != layout->script_type ||
			     small_integer(field(script, SCRIPT_KIND)) == SCRIPT_KIND_WASM))
		return 0;
	if (w->is_late) {
		w->is_stale |= has_lost_bytecode(w, layout);
		return is_object(v8->marker) && add_function(OBJECT_TOO_LATE, 0);
	}
	return has_function && find_function(v8->shared) && add_function(v8->function.object, 0);
}

/* Generated code that is not the frame's: it has no frame yet or any more, or is no JavaScript. */
shared_function int add_stray_code(void)
{
	ENTER_V8;

	if (!find_code(w->at.pc, MAX_CODE_SIZE))
		return add_unnamed(w);
	if (v8->code.kind > layout->baseline_kind)
		return read_inlining(0) ? add_function(v8->function.object, 0) : add_unnamed(w);
	return v8->code.kind == layout->baseline_kind && w->is_interrupted ? 0 : add_unnamed(w);
}

enum code_guess {
	CODE_COMPILED,	  /* or anything else in V8's heap */
	CODE_INTERPRETER, /* a flag gives each function its own copy of the interpreter's entry */
	CODE_UNKNOWN,	  /* it may be in builtins that no turn has begun in yet */
};

/* Of an address that is in no known builtins. A frame entered by OSR still looks interpreted. */
shared_function int guess_code(__u64 key)
{
	ENTER_V8;

	key = id_mix(key, 0);
	if (v8->shared && memo_recall(key, &v8->function))
		return v8->function.object ? CODE_COMPILED : CODE_INTERPRETER;
	if (!is_object(field(v8->shared, SHARED_DATA)))
		return w->steps ? CODE_UNKNOWN : CODE_COMPILED;
	if (!looks_interpreted(w))
		return CODE_COMPILED;
	if (!find_code(w->at.pc, MAX_ENTRY_CODE))
		return w->steps ? CODE_UNKNOWN : CODE_COMPILED;
	if (v8->code.kind >= layout->baseline_kind || w->is_interrupted)
		return CODE_COMPILED;
	memo_keep(key, &(struct memo){});
	return CODE_INTERPRETER;
}

/* The commonest frame: compiled code that has been seen before, with nothing inlined. */
shared_inline bool add_if_known(struct v8_state *v8, __u64 key)
{
	struct memo *known = &v8->function;

	if (!key || !memo_recall(id_mix(key, 0), known) || !known->object || known->more)
		return false;
	add_function(known->object, known->position);
	return true;
}

/* False if the address must be looked up first. */
shared_inline bool add_frames(struct stack_walk *w, const struct v8_layout *layout,
			      struct v8_state *v8)
{
	__u64 pc = w->at.pc, marker = v8->marker;
	__u64 key = v8->shared && !range_holds(&v8->builtins, pc) ? compiled_key(v8, pc) : 0;

	if (add_if_known(v8, key))
		return true;
	if (is_builtin(pc)) {
		/* The interpreter's own frames would only be dropped, and use up room until then.
		 */
		if (v8->shared && !w->is_interrupted && add_interpreted())
			return true;
		if (v8->builtins.more)
			add_raw_frame(w->file, (position_of_pc(w) + v8->builtins.more) |
						       FRAME_OF_RUNTIME_BIT);
	} else if (marker == 2ULL * layout->wasm_frame) {
		add_unnamed(w);
	} else {
		int guess = guess_code(key);

		if (guess == CODE_UNKNOWN)
			return false;
		if (guess == CODE_COMPILED) {
			if ((key || (w->is_late && is_object(marker))) &&
			    add_compiled(pc, key ?: pc))
				return true;
			add_stray_code();
			if (!w->is_interrupted)
				return true;
		}
	}
	if (is_object(marker) && !(v8->shared && w->is_interrupted && add_caller_of_leaf(w, v8)))
		add_by_frame();
	return true;
}

shared_inline int runtime_step(void)
{
	ENTER_V8;

	__u64 fp = w->at.fp;

	if (v8->has_left)
		return STEP_END;
	if (fp - w->at.sp > MAX_GUESSED_FRAME || fp & 7)
		return w->steps ? STEP_END : STEP_BROKEN;
	v8->unsent.id = 0;
	if (!read_frame())
		return STEP_BROKEN;
	frames_mark(&v8->mark);
	if (!add_frames(w, layout, v8))
		return STEP_END;
	if (v8->unsent.id) {
		frames_rewind(&v8->mark);
		w->status = WALK_DEFERRED;
		return send_function() ? STEP_SKIP : STEP_BROKEN;
	}
	if (w->status != WALK_DEFERRED)
		return STEP_BROKEN;
	v8->has_left = v8->marker == 2ULL * layout->entry_frame ||
		       v8->marker == 2ULL * layout->construct_entry_frame;
	w->missed_stack = w->missed_memory = false;
	w->at = (struct frame_regs){ code_address(v8->return_address),
				     fp + (v8->has_left ? ENTRY_FRAME_SIZE : 16), v8->caller_fp };
	return w->at.pc ? STEP_FRAME : STEP_BROKEN;
}
