/*
 * Steps through an Erlang process's frames on x86-64. See unwind/on_stack.h for what a runtime's
 * file defines.
 *
 * Compiled code runs on the process's own stack, where only a return address has no tag, so that
 * stack is scanned. It switches to the scheduler's stack to call C. As with a fiber, a walk ends
 * where the process began.
 */
#pragma once

#include "bpf/runtimes/erlang/functions.h"

#define MAX_SWITCH_DISTANCE 96
#define SCHEDULER_FRAME 4096 /* the stack pointer in C's calls lies just below its registers */
#define WORDS_IN_STEP 16

/* The JIT's registers, and the instructions by which it leaves C. */
#if TARGET_IS_ARM64
#define REG_REGISTERS 19
#define REG_PROCESS 21
#else
#define REG_REGISTERS REG_BX
#define REG_PROCESS REG_13
#endif
#define CODE_SP_FROM_BP 0xec8948
#define CODE_SP_FROM_PROCESS 0x658b49 /* an offset follows */
#define CODE_NEXT_PROCESS 0xc58949    /* the scheduler has chosen one */

#define NO_PROCESS 1

/* Goes on by one byte, until the code says where the process's stack pointer was left. */
shared_function int find_switch(void)
{
	ENTER_BEAM;

	__u64 code = unaligned_word(&beam->code[beam->at++ % MAX_FRAME_SEARCH]);

	if ((code & 0xffffff) == CODE_SP_FROM_BP)
		w->at.sp = w->at.fp;
	else if ((code & 0xffffff) == CODE_SP_FROM_PROCESS && !w->is_late)
		w->at.sp = memory_word(register_value(REG_PROCESS) + (__u8)(code >> 24));
	else if ((code & 0xffffff) == CODE_NEXT_PROCESS)
		w->at.sp = NO_PROCESS;
	return !w->at.sp && (code & 0xffffff) != CODE_SP_FROM_PROCESS;
}

DEFINE_LOOP(find_switch)

shared_function int runtime_begin(void)
{
	ENTER_BEAM;

	__u64 ranges = w->globals + layout->ranges + RANGES_SIZE * (memory_word(w->globals) & 3);

	beam->modules = memory_word(ranges);
	beam->module_count = memory_word(ranges + 8);
	beam->code_start = memory_word(beam->modules);
	beam->code_end = memory_word(beam->modules + RANGE_SIZE * beam->module_count - 8);
	beam->normal_exit = memory_word(w->globals + layout->normal_exit);
	beam->address = w->at.pc - !w->is_interrupted;
	beam->has_function = false;
	if (register_value(REG_REGISTERS) - w->at.sp < SCHEDULER_FRAME) {
		w->at.sp = beam->at = 0;
		if (read_memory(w->at.pc, beam->code, MAX_SWITCH_DISTANCE + 8))
			repeat(MAX_SWITCH_DISTANCE, find_switch);
		return true;
	}
	/* Only Erlang's own code runs on its stack, and that calls no C there. */
	return w->is_interrupted && beam->module_count;
}

/* Finds the next word that may be a return address. Those of shared code need not be aligned. */
shared_function int scan_stack(void)
{
	ENTER_BEAM;

#pragma GCC unroll 1
	for (int i = 0; i < WORDS_IN_STEP; i++) {
		__u64 word = stack_word(w->at.sp);

		if (w->missed_stack)
			return STEP_BROKEN;
		if (word == beam->normal_exit)
			return STEP_END;
		w->at.sp += 8;
		if (word >= beam->code_start && word < beam->code_end &&
		    (beam->has_function ? !(word & TAG_MASK) : follows_call(word))) {
			w->at.pc = word;
			beam->address = word - 1;
			break;
		}
	}
	return STEP_SKIP;
}

shared_inline int runtime_step(void)
{
	ENTER_BEAM;

	if (!w->at.sp)
		return STEP_BROKEN;

	int step = w->at.sp == NO_PROCESS ? STEP_END : beam->address ? STEP_SKIP : scan_stack();

	if (step == STEP_END)
		w->status = WALK_COMPLETE;
	if (step != STEP_SKIP || !beam->address)
		return step == STEP_END ? STEP_SKIP : step;
	step = add_function_at(beam->address, w->at.pc);
	beam->address = 0;
	if (step == STEP_FRAME && !beam->has_function) {
		beam->has_function = true;
		w->at.sp += beam->frame_size;
	}
	return step;
}
