/*
 * A short cut for generated code, in BPF and in plain C. Most of it keeps a frame pointer, and a
 * large program has too much of it to analyse every address that is sampled.
 *
 * A step by the frame pointer goes wrong when the function keeps none: it then skips to an outer
 * frame, past the function's own return address. So it is safe if no word between the stack pointer
 * and the frame pointer could be a return address. On arm64 a leaf's is in no word at all.
 *
 * The includer first includes step.h, and defines walk_may_return_to(w, word).
 */
#pragma once

#define MAX_SCANNED_WORDS 64

/* Sets w->rule if that is safe. */
shared_inline bool walk_try_frame_pointer(struct walk *w)
{
#if TARGET_IS_ARM64
	return false;
#else
	__u64 sp = w->state.regs[REG_SP], fp = 0, word = 0;

	if (w->state.narrow || unwind_reg(&w->state, w, REG_FP, &fp) != WALK_MORE || fp & 7 ||
	    fp - sp > 8 * MAX_SCANNED_WORDS)
		return false;
	/* The last word is the caller's frame pointer, if this is a frame at all. */
	for (__u64 i = 0; i <= MAX_SCANNED_WORDS && sp + 8 * i <= fp; i++)
		if (!unwind_read(w, sp + 8 * i, &word) || walk_may_return_to(w, word))
			return false;
	w->rule = (struct rule){
		16,
		RULE_CFA,
		REG_FP,
		0,
		RULE_INFERRED,
		{ { SAVED_LOST, -2, SAVED_LOST, SAVED_LOST, SAVED_LOST, SAVED_LOST }, 0, 0 },
	};
	return true;
#endif
}
