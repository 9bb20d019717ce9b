/*
 * Short cuts for generated code, in BPF and in plain C. A large program has too much of it to
 * analyse every address that is sampled.
 *
 * The includer first includes step.h, and defines walk_may_return_to(w, word),
 * walk_is_in_data(w, word), and walk_code_before(w, address), which returns eight bytes or 0.
 */
#pragma once

#define MAX_SCANNED_WORDS 64
#define MAX_PUSHED_WORDS 24

/*
 * Sets w->rule if that is safe. A step by the frame pointer goes wrong when the function keeps
 * none: it then skips to an outer frame, past the function's own return address. So it is safe if
 * no word between the stack pointer and the frame pointer could be a return address. On arm64 a
 * leaf's is in no word at all.
 */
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

/*
 * In a frame of nothing but pushed registers, the first word that could be a return address is it.
 * The registers often point to data, and one random address in 256 ends as a call does. Here that
 * would add a wrong frame, where above it only turns down a short cut.
 */
shared_inline bool walk_try_pushes(struct walk *w)
{
#if !TARGET_IS_ARM64
	__u64 sp = w->state.regs[REG_SP], word = 0;

	if (walk_try_frame_pointer(w))
		return true;
	for (__u32 i = 0; i < MAX_PUSHED_WORDS && unwind_read(w, sp + 8ULL * i, &word); i++) {
		if ((sp + 8ULL * i) % 16 && walk_may_return_to(w, word) &&
		    !walk_is_in_data(w, word)) {
			w->rule = (struct rule){
				(__s32)(8 * i + 8),
				RULE_CFA,
				REG_SP,
				0,
				RULE_INFERRED | RULE_OF_INTERPRETER,
				{ { SAVED_LOST, SAVED_SAME, SAVED_LOST, SAVED_LOST, SAVED_SAME,
				    SAVED_SAME },
				  0,
				  0 },
			};
			return true;
		}
	}
#endif
	return false;
}

#if !TARGET_IS_ARM64
#define CODE_POP_AND_JUMP 0xe0ff5a /* pop rdx; jmp rax */
#define MAX_STUB_WORDS 16
#define MAX_REPLACED_WORDS 256

shared_inline bool is_in_resolving_stub(struct walk *w)
{
	__u64 word = 0, next = 0;

#pragma GCC unroll 1
	for (__u64 i = 0; i < MAX_STUB_WORDS; i++, word = next) {
		if (!unwind_read(w, w->state.pc + 8 * i, &next))
			break;
#pragma GCC unroll 8
		for (__u64 shift = 8; shift <= 64; shift += 8)
			if (((word >> (shift - 1) >> 1 | next << (64 - shift)) & 0xffffff) ==
			    CODE_POP_AND_JUMP)
				return true;
	}
	return false;
}

/*
 * A stub jumps on through a table, so no analysis finds its return. Any frame would be aligned, so
 * one that is not is empty. The stub that resolves an interface's method saves one register.
 */
shared_inline __s32 size_of_stub(struct walk *w)
{
	__u64 sp = w->state.regs[REG_SP], word = 0;

	if (!unwind_read(w, sp | 8, &word) || !walk_may_return_to(w, word))
		return 0;
	return sp & 8 ? 8 : is_in_resolving_stub(w) ? 16 : 0;
}

/* How far above the stack pointer the first link to `fp` ends, from `size` on; or 0. */
shared_inline __u64 find_link(struct walk *w, __u64 fp, __u64 size)
{
	__u64 sp = w->state.regs[REG_SP], word = 0;

#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_REPLACED_WORDS / 2; i++, size += 16) {
		if (sp + size >= fp || !unwind_read(w, sp + size, &word))
			break;
		if (word == fp)
			return size + 16;
	}
	return 0;
}

/*
 * When a running loop is compiled again, the new frame is linked to the caller's, past that of the
 * first version. That one has the same link, and is stopped at `lea rdi, [rbp - N]; mov esi, IL;
 * call`. Its N bytes of variables may still hold the links of earlier frames.
 */
shared_inline __s32 size_of_replaced_frame(struct walk *w)
{
	__u64 fp = 0;

	if (unwind_reg(&w->state, w, REG_FP, &fp) != WALK_MORE || !find_link(w, fp, 0))
		return 0;

	__u64 code = walk_code_before(w, w->state.pc - 9);
	__s64 counter = (code >> 24 & 0xffffff) == 0x7d8d48 ? (__s8)(code >> 48)
			: (code & 0xffffff) == 0xbd8d48	    ? (__s32)(code >> 24)
							    : 0;

	return code >> 56 == 0xbe && counter < 0 ? (__s32)find_link(w, fp, (15 - counter) & -16)
						 : 0;
}
#endif

shared_inline bool walk_try_aligned(struct walk *w)
{
#if !TARGET_IS_ARM64
	__s32 size = w->state.interrupted ? size_of_stub(w) : size_of_replaced_frame(w);

	if (size) {
		w->rule = (struct rule){ size, RULE_CFA, REG_SP, 0, RULE_INFERRED, {} };
		return true;
	}
#endif
	return false;
}

/*
 * With the process's rule in w->rule: returns whether it leaves one for this frame there. RULE_CFA
 * is the evaluator's own, for code that it jumps to. That is in shared memory, and others' is not.
 */
shared_inline bool walk_try_process_rule(struct walk *w)
{
	if (w->rule.kind == RULE_PUSHES)
		return walk_try_pushes(w);
	if (w->rule.kind == RULE_ALIGNED)
		return walk_try_aligned(w);
	return w->rule.kind == RULE_CFA ? w->vma.is_shared_memory != 0 : w->rule.kind != RULE_GAP;
}
