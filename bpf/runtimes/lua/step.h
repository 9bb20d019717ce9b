/*
 * Steps through LuaJIT's frames on x86-64. See unwind/on_stack.h for what a runtime's file defines.
 *
 * Each call from C makes one frame on the native stack, in which the interpreter and all traces
 * run. A turn adds the frames that it has on Lua's stack, and then leaves it. The innermost of
 * those is known only from registers, so a sample that is deferred has none.
 */
#pragma once

#include "bpf/runtimes/lua/functions.h"
#include "bpf/runtimes/lua/traces.h"

#if TARGET_IS_ARM64
#define REG_BASE 19
#define REG_CODE 21
#define REG_DISPATCH 22
#else
#define REG_BASE REG_DX
#define REG_CODE REG_BX
#define REG_DISPATCH REG_14
#endif

#define MAX_BELOW_C_FRAME 4096 /* a trace's spills, and the registers that its exit saves */
#define MAX_PROTECTED_CALLS 4

shared_inline bool is_in_stack(const struct luajit_state *lj, __u64 base)
{
	return !(base & 7) && base >= lj->stack + 16 && base <= lj->stack_end + 64;
}

/* Whether `base` is the interpreter's. If so, it starts there. */
shared_function int try_base(__u64 base, __u64 code)
{
	ENTER_LUAJIT;

	if (!is_in_stack(lj, base) || !code)
		return false;
	lj->base = base;
	lj->code = code;

	__u64 function = function_at(base),
	      start = function ? memory_word(function + FUNCTION_CODE) : 0;

	if (function && (is_in_lua(function) ? read_prototype(start, code) : code - start <= 4))
		return true;
	/* It is being entered or left, and a result may have taken its function's place. */
	lj->code = 0;
	lj->is_passing = code == memory_word(base - 8);
	return (int)lj->is_passing;
}

/* The interpreter keeps the base in a register, and saves it in one of two places to call C. */
shared_function int find_base(void)
{
	ENTER_LUAJIT;

	__u64 code = register_value(REG_CODE), saved = memory_word(lj->thread + THREAD_BASE);

	if ((w->is_interrupted && try_base(register_value(REG_BASE), code)) ||
	    try_base(w->at.fp, code) || try_base(saved, code))
		return true;

	/* In C, or in a helper that C has called, the registers may be put to other uses. */
	lj->base = 0;
	if ((w->is_interrupted && lj->c_frame == w->at.sp) || !is_in_stack(lj, saved))
		return false;

	__u64 function = function_at(saved);

	if (function && !is_in_lua(function)) {
		lj->base = saved;
		lj->code = 0;
		return true;
	}
	if (!try_base(saved, stack_word(lj->c_frame + C_FRAME_CODE)))
		lj->base = 0;
	return lj->base != 0;
}

/* For code whose stack pointer need not be at the interpreter's frame. */
shared_function int find_c_frame(__u64 dispatch)
{
	ENTER_LUAJIT;

	lj->thread = guessed_word(dispatch + layout->trace_base - THREAD_BEFORE_TRACE_BASE);
	if (!is_of_type(lj->thread, TYPE_THREAD))
		return false;
	lj->c_frame = memory_word(lj->thread + THREAD_C_FRAME) & ~3ULL;
#pragma GCC unroll 1
	for (int i = 0; i < MAX_PROTECTED_CALLS; i++)
		if (lj->c_frame && lj->c_frame < w->at.sp)
			lj->c_frame = stack_word(lj->c_frame + C_FRAME_PREVIOUS) & ~3ULL;
	return lj->c_frame - w->at.sp < MAX_BELOW_C_FRAME &&
	       stack_word(lj->c_frame + C_FRAME_THREAD) == lj->thread;
}

/* The interpreter has helpers that traces call, which have pushed only their return address. */
shared_inline void enter_trace(struct stack_walk *w, const struct luajit_layout *layout,
			       struct luajit_state *lj, __u64 dispatch, bool is_generated)
{
	__s32 number = (__s32)memory_word(dispatch + layout->vm_state);

	lj->base = memory_word(dispatch + layout->trace_base);
	lj->code = 0;
	if (number > 0)
		enter_snapshot(memory_word(memory_word(dispatch + layout->traces) + 8ULL * number),
			       is_generated ? w->at.pc - !w->is_interrupted
					    : stack_word(w->at.sp) - 1);
}

shared_function int runtime_begin(void)
{
	ENTER_LUAJIT;

	struct walk *walk = current_walk();

	if (!walk || w->is_late)
		return false;

	__u64 dispatch = register_value(REG_DISPATCH),
	      inner = walk->turns > 1 && lj->has_left ? lj->thread : 0;
	__u64 thread = walk->vma.file ? stack_word(w->at.sp + C_FRAME_THREAD) : 0;

	if (!w->is_interrupted && is_of_type(thread, TYPE_THREAD)) {
		/* It only protects a function of C, and its unwind data keeps the registers. */
		if ((__s32)stack_word(w->at.sp + C_FRAME_RESULTS) < 0) {
			lj->has_left = inner != 0;
			return false;
		}
		lj->thread = thread;
		lj->c_frame = w->at.sp;
	} else if (!find_c_frame(dispatch)) {
		/* C calls some of the interpreter's helpers, whose unwind data is wrong. They keep
		 * no frame. */
		lj->has_left = false;
		lj->is_in_helper = walk->vma.file && w->is_interrupted && (w->at.sp & 8) &&
				   follows_call(stack_word(w->at.sp));
		return (int)lj->is_in_helper;
	}
	lj->has_left = lj->trace_base = lj->is_passing = lj->is_in_helper = false;
	lj->stack = memory_word(lj->thread + THREAD_STACK);
	lj->stack_end = memory_word(lj->thread + THREAD_STACK_END);
	if (lj->thread == inner)
		return true;
	if (!inner && guessed_word(dispatch + layout->trace_base) &&
	    (!walk->vma.file || lj->c_frame != w->at.sp))
		enter_trace(w, layout, lj, dispatch, !walk->vma.file);
	else if (!find_base() &&
		 walk->vma.file) /* the stack ends with the interpreter's own frame */
		add_raw_frame(walk->vma.file,
			      w->at.pc - !w->is_interrupted - walk->vma.start + walk->vma.offset);
	return true;
}

/* Returns whether the frame was called from C. */
shared_function int move_to_caller(__u64 link)
{
	ENTER_LUAJIT;

	__u64 base = lj->base, kind = link & LINK_MASK;
	bool is_from_c = (link & LINK_KIND_MASK) == LINK_C;

	if ((link & LINK_KIND_MASK) == LINK_LUA) {
		/* The call's first operand is where the caller put the function. */
		lj->code = link;
		lj->base -= 16 + 8ULL * (__u8)(guessed_word(link - 4) >> 8);
		return false;
	}
	if (kind == LINK_CONTINUATION) {
		lj->code = frame_constant(base - 24);
		is_from_c = frame_constant(base - 32) == CONTINUES_IN_C;
	} else if (kind != LINK_VARARGS) {
		lj->code = 0;
	}
	lj->base -= link & ~(__u64)LINK_MASK;
	return is_from_c;
}

shared_inline int runtime_step(void)
{
	ENTER_LUAJIT;

	if (lj->has_left || (lj->is_in_helper && w->steps))
		return STEP_END;
	if (lj->is_in_helper) {
		w->at.pc = stack_word(w->at.sp);
		w->at.sp += 8;
		return STEP_FRAME;
	}

	__u64 link = is_in_stack(lj, lj->base) || lj->trace_base ? frame_constant(lj->base - 8) : 0;

	if (!link)
		return STEP_BROKEN;

	int step = lj->is_passing || (link & LINK_MASK) == LINK_VARARGS ? STEP_SKIP
									: add_lua_function();

	lj->is_passing = false;
	if (step == STEP_BROKEN || !move_to_caller(link))
		return step;
	lj->has_left = true;
	w->at.sp = lj->c_frame + C_FRAME_SIZE;
	w->at.pc = stack_word(w->at.sp - 8);
	w->at.fp = stack_word(w->at.sp - 16);
	return w->missed_stack ? STEP_BROKEN : STEP_FRAME;
}
