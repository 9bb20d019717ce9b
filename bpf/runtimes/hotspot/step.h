/*
 * Steps through HotSpot's frames. See unwind/on_stack.h for what a runtime's file defines.
 *
 * An interpreted frame hangs from the frame pointer, and has its method in a slot. Any other is as
 * large as its blob of code says, and ends with its caller's frame pointer. Native code calls Java
 * through one stub, where the walk is handed back.
 */
#pragma once

#include "bpf/runtimes/hotspot/scopes.h"
#include "bpf/runtimes/hotspot/virtual_threads.h"

#define STEPS_IN_DOUBT 3

shared_function int runtime_begin(void)
{
	ENTER_HOTSPOT;

	if (vm->jvm.process != w->process)
		read_jvm();
	/* A method that ran before a collection began can be unloaded only after the next has. */
	vm->method_salt =
		id_mix(w->salt, (__u32)memory_word(vm->jvm.java_heap + layout->collections));
	vm->guess = vm->doubt.steps_left = vm->chunk = 0;
	vm->callee = BLOB_NONE;
	return is_in_code_cache(w->at.pc);
}

/* ---- A frame's methods ---- */

enum added {
	ADDED_NOTHING, /* it is no frame */
	ADDED_WHOLE,   /* it is as HotSpot describes it */
	ADDED_IN_DOUBT,
};

/* The frame pointer is the running method's only if its frame is whole and calls no other. */
shared_function int add_interpreted(void)
{
	ENTER_HOTSPOT;

	__u64 fp = w->at.fp, size = fp - w->at.sp;
	bool is_frame =
		size >= INTERPRETED_FRAME_SIZE(w->runtime.version) && size < MAX_GUESSED_FRAME;

	if (!w->is_interrupted)
		return (is_frame ||
			vm->chunk) && add_method(stack_word(fp + SLOT_METHOD),
						 stack_word(fp + SLOT_BYTECODE(w->runtime.version)))
			       ? ADDED_WHOLE
			       : ADDED_NOTHING;
	if (is_frame && !stack_word(fp + SLOT_CALL_SP) &&
	    find_method(stack_word(fp + SLOT_METHOD))) {
		__u64 bytecode = register_value(REG_BYTECODE);

		if (bytecode - vm->method.more >= vm->method.position)
			bytecode = stack_word(fp + SLOT_BYTECODE(w->runtime.version));
		return add_method(stack_word(fp + SLOT_METHOD), bytecode) ? ADDED_WHOLE
									  : ADDED_NOTHING;
	}
	if (is_entering_method(w))
		add_method(register_value(REG_METHOD), 0);
	w->missed_memory = false; /* neither had to be a method */
	return ADDED_IN_DOUBT;
}

shared_inline int add_compiled(void)
{
	ENTER_HOTSPOT;

	__u64 pc = w->at.pc;
	bool is_added;

	/* To deoptimise a frame, the JVM points its return address at a stub and keeps the old one.
	 */
	if (vm->blob.kind == BLOB_METHOD && !w->is_interrupted && pc >= blob_part(PART_STUBS)) {
		__u64 original = stack_word(w->at.sp + blob_field(vm, &layout->original_pc));

		pc = blob_holds(&vm->blob, original) ? original : pc;
	}
	vm->is_in_prologue =
		w->is_interrupted &&
		(__s64)(pc - blob_part(PART_CODE)) < (__s64)blob_field(vm, &layout->frame_complete);
	if (vm->blob.kind == BLOB_METHOD && !vm->is_in_prologue)
		is_added = add_scopes(pc);
	else /* With no frame size, it only jumps to a method handle's target. */
		is_added = !vm->blob.frame_size || add_method(vm->blob.method, 0);
	if (!is_added)
		return ADDED_NOTHING;
	return vm->callee == BLOB_NONE || vm->callee == BLOB_STUB ? ADDED_IN_DOUBT : ADDED_WHOLE;
}

/* ---- Its caller ---- */

shared_function int find_caller(void)
{
	ENTER_HOTSPOT;

	__u64 fp = w->at.fp;

	if (vm->chunk)
		return step_in_chunk();
	if (vm->blob.kind == BLOB_INTERPRETER)
		caller_at(vm, stack_word(fp + 8), stack_word(fp + SLOT_CALLER_SP), stack_word(fp),
			  FIT_MAY);
	else
		caller_above(vm, w->at.sp + vm->blob.frame_size, FIT_MAY);
	vm->caller.pc = code_address(vm->caller.pc);
	return vm->caller.sp > w->at.sp && is_in_code_cache(vm->caller.pc);
}

shared_inline int move_to_caller(struct stack_walk *w, struct hotspot_state *vm)
{
	w->at = vm->caller;
	vm->callee = vm->blob.kind;
	vm->guess = 0;
	vm->doubt.steps_left -= vm->doubt.steps_left > 0;
	return STEP_FRAME;
}

/* Goes back to the frame in doubt, if there is one, for its next guess. */
shared_function int retreat(void)
{
	ENTER_HOTSPOT;

	if (!vm->doubt.steps_left || w->status != WALK_DEFERRED || w->missed_memory)
		return STEP_BROKEN;
	frames_rewind(&vm->doubt.mark);
	w->at = vm->doubt.at;
	w->is_interrupted = vm->doubt.is_interrupted;
	vm->is_in_prologue = vm->doubt.is_in_prologue;
	vm->guess = vm->doubt.guess;
	vm->doubt.steps_left = 0;
	return STEP_SKIP;
}

shared_function int step_by_guess(void)
{
	ENTER_HOTSPOT;

	if (!guess_caller())
		return retreat();
	if (!vm->doubt.steps_left) {
		vm->doubt = (struct doubt){ .at = w->at,
					    .is_interrupted = w->is_interrupted,
					    .is_in_prologue = vm->is_in_prologue,
					    .guess = vm->guess,
					    .steps_left = STEPS_IN_DOUBT + 1 };
		frames_mark(&vm->doubt.mark);
	}
	return move_to_caller(w, vm);
}

/* The stub keeps a frame pointer, which compiled and interpreted callees both put back. */
shared_function int leave_java(void)
{
	ENTER_HOTSPOT;

	if (!is_just_above(w->at.fp, w->at.sp))
		return retreat();
	caller_above(vm, w->at.fp + 16, FIT_MAY);
	vm->caller.pc = code_address(vm->caller.pc);
	return is_in_code_cache(vm->caller.pc) ? retreat() : move_to_caller(w, vm);
}

/* No stub that Java returns to follows anything but a call, except a virtual thread's barrier. */
shared_inline bool is_return_barrier(const struct stack_walk *w, const struct hotspot_state *vm)
{
	return vm->blob.kind == BLOB_STUB && !w->is_interrupted && !vm->blob.frame_size &&
	       w->runtime.version >= 19 && !follows_call(w->at.pc);
}

shared_function int cross_return_barrier(void)
{
	ENTER_HOTSPOT;

	vm->doubt.steps_left = 0;
	vm->blob.kind = BLOB_METHOD;
	if (enter_continuation())
		return move_to_caller(w, vm);
	w->status = TRUNCATED_SUSPENDED;
	return STEP_BROKEN;
}

shared_inline int runtime_step(void)
{
	ENTER_HOTSPOT;

	if (!is_in_code_cache(w->at.pc))
		return STEP_END;
	if (w->at.pc == vm->jvm.call_stub_return)
		return leave_java();

	int kind = find_blob(w->at.pc), added = ADDED_IN_DOUBT;

	vm->blob = vm->found;
	if (kind == BLOB_NONE)
		return retreat();
	if (is_return_barrier(w, vm))
		return cross_return_barrier();
	if (vm->guess) /* its methods have been added */
		return step_by_guess();
	if (kind == BLOB_INTERPRETER)
		added = add_interpreted();
	else if (kind != BLOB_STUB)
		added = add_compiled();
	else if (!add_stub(vm->blob.name))
		added = ADDED_NOTHING;

	if (added == ADDED_IN_DOUBT && !vm->chunk)
		return step_by_guess();
	return added != ADDED_NOTHING && find_caller() ? move_to_caller(w, vm) : retreat();
}
