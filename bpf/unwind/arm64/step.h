/*
 * The steps on arm64. Part of unwind/step.h.
 *
 * A call leaves its return address in a register, which a leaf never saves. A frame's record of fp
 * and that address may lie anywhere in it, so a step from a prologue may leave sp unknown, and
 * the caller's rule then finds its frame from its own record.
 */
#pragma once

/* Pointer authentication signs the bits above the address space, whose top is the first stack. */
shared_inline __u64 unwind_unsigned(const struct unwind_state *s, __u64 address)
{
	__u64 mask = s->first_sp;

#pragma GCC unroll 6
	for (int shift = 1; shift < 64; shift *= 2)
		mask |= mask >> shift;
	return address & mask;
}

shared_inline enum walk_status unwind_return(struct unwind_state *s, __u64 pc, __u32 preserved)
{
	s->pc = unwind_unsigned(s, pc);
	s->known &= preserved;
	s->after_call = 1;
	s->interrupted = s->inferred = 0;
	return WALK_MORE;
}

#define PRESERVED_REGS (REG_BIT(REG_SP) | REG_BIT(REG_FP))

shared_inline enum walk_status unwind_cfa(struct unwind_state *s, const void *source,
					  const struct rule *rule, __u64 *cfa)
{
	bool by_record = rule->cfa_reg == REG_SP && !(s->known & REG_BIT(REG_SP)) &&
			 rule->saved.fp_at && rule->saved.return_at == rule->saved.fp_at + 8;
	enum walk_status status = unwind_reg(s, source, by_record ? REG_FP : rule->cfa_reg, cfa);

	*cfa += by_record ? -(__s64)rule->saved.fp_at : rule->cfa_offset;
	return status == WALK_MORE && rule_loads_cfa(rule) ? unwind_load_cfa(s, source, rule, cfa)
							   : status;
}

#define SYSTEM_CALL_CLONE 220
#define SYSTEM_CALL_CLONE3 435
#define CODE_TEST_RESULT 0xf100001f /* cmp x0, #0 */
#define CODE_BRANCH_IF_ZERO 0x54000000
#define CODE_BRANCH_MASK 0xff00001f

/* glibc describes clone for the parent alone. The child is there too, for two instructions. */
shared_inline bool is_new_thread(const struct unwind_state *s, const void *source)
{
	__u64 code;

	if (!s->interrupted || s->spilled || s->regs[0] ||
	    (s->regs[8] != SYSTEM_CALL_CLONE && s->regs[8] != SYSTEM_CALL_CLONE3) ||
	    !unwind_read(source, s->pc, &code))
		return false;
	if ((__u32)code == CODE_TEST_RESULT)
		code >>= 32;
	return (code & CODE_BRANCH_MASK) == CODE_BRANCH_IF_ZERO;
}

shared_inline enum walk_status unwind_by_cfa(struct unwind_state *s, const void *source,
					     const struct rule *rule)
{
	__u64 cfa = 0, pc = 0;
	enum walk_status status = unwind_cfa(s, source, rule, &cfa);

	if ((rule->flags & RULE_RETURN_IN_REG) && is_new_thread(s, source))
		return WALK_COMPLETE;
	if (status == WALK_MORE && (rule->flags & RULE_RETURN_IN_REG))
		status = unwind_reg(s, source, rule->operand, &pc);
	else if (status == WALK_MORE && rule->cfa_reg == REG_SP && rule->kind == RULE_CFA &&
		 cfa <= s->regs[REG_SP])
		status = TRUNCATED_FRAME;
	else if (status == WALK_MORE && !unwind_read(source, cfa + rule->saved.return_at, &pc))
		status = TRUNCATED_READ;
	if (status != WALK_MORE)
		return status;

	if (rule->saved.fp_at)
		unwind_spill(s, REG_FP, cfa + rule->saved.fp_at);
	s->regs[REG_SP] = cfa;
	s->known |= REG_BIT(REG_SP);
	unwind_return(s, pc, PRESERVED_REGS | (rule->flags & RULE_KEEPS_G ? REG_BIT(REG_G) : 0));
	s->inferred = rule->flags & RULE_INFERRED;

	/* Go's signal handler saves these two below the interrupted frame, to fake a call. */
	if (rule->flags & RULE_RETURN_EXACT) {
		unwind_spill(s, REG_RETURN, cfa);
		unwind_spill(s, REG_FP, cfa - 8);
		s->regs[REG_SP] += 16;
		s->after_call = 0;
	}
	return WALK_MORE;
}

/* The kernel's signal frame: a siginfo, then a ucontext with the registers in order. */
shared_inline enum walk_status unwind_signal(struct unwind_state *s, const void *source,
					     const struct rule *rule)
{
	__u64 regs = s->regs[REG_SP] + 312;

	if (!(s->known & REG_BIT(REG_SP)))
		return TRUNCATED_REGISTER;
	if (!unwind_read(source, regs + 8ULL * REG_SP, &s->regs[REG_SP]) ||
	    !unwind_read(source, regs + 8ULL * REGS, &s->pc))
		return TRUNCATED_READ;
#pragma GCC unroll 31
	for (__u64 r = 0; r < REG_SP; r++)
		s->regs[r] = regs + 8 * r;
	return unwind_into_interrupted(s);
}

/* Go before 1.21 keeps no frame pointer across systemstack, whose own frame is 16 bytes. */
shared_inline enum walk_status unwind_go_system(struct unwind_state *s, const void *source)
{
	__u64 sp = 0, pc;
	enum walk_status status = unwind_goroutine_sp(s, source, REG_G, &sp);

	if (status != WALK_MORE)
		return status;
	if (!unwind_read(source, sp, &pc))
		return TRUNCATED_READ;
	s->regs[REG_SP] = sp + 16;
	return unwind_return(s, pc, REG_BIT(REG_SP));
}

/* Before 1.21, asmcgocall leaves the goroutine and its depth below g->stack.hi. */
shared_inline enum walk_status unwind_go_cgo(struct unwind_state *s, const void *source)
{
	__u64 g, depth, top, pc;

	if (s->interrupted || !(s->known & REG_BIT(REG_SP)))
		return TRUNCATED_REGISTER;
	if (!unwind_read(source, s->regs[REG_SP], &g) ||
	    !unwind_read(source, s->regs[REG_SP] + 8, &depth) ||
	    !unwind_read(source, g + 8, &top) || !unwind_read(source, top - depth, &pc))
		return TRUNCATED_READ;
	s->regs[REG_SP] = top - depth + 16;
	return unwind_return(s, pc, REG_BIT(REG_SP));
}

#define CODE_RET 0xd65f03c0
#define CODE_PUSH_RECORD 0xa9807bfd /* stp x29, x30, [sp, #-N]! */
#define CODE_PUSH_RECORD_MASK 0xffc07fff
#define CODE_MOV_SP_FP 0x910003fd

shared_inline enum walk_status unwind_without_rule(struct unwind_state *s, const void *source)
{
	return (s->known & REG_BIT(REG_SP)) && unwind_is_at_first_sp(s) ? WALK_COMPLETE
									: TRUNCATED_NO_ROW;
}

/* The runtimes that get this rule keep the record at the top of each frame. */
shared_inline enum walk_status unwind_by_frame_pointer(struct unwind_state *s, const void *source)
{
	__u64 code = 0, fp, pc;

	/* In a prologue or at the end, fp still belongs to the caller. */
	if (s->interrupted && unwind_read(source, s->pc, &code) &&
	    ((__u32)code == CODE_RET || (__u32)code == CODE_MOV_SP_FP ||
	     (code & CODE_PUSH_RECORD_MASK) == CODE_PUSH_RECORD)) {
		if (unwind_reg(s, source, REG_RETURN, &pc) != WALK_MORE)
			return TRUNCATED_REGISTER;
		return unwind_return(
			s, pc, (__u32)code == CODE_MOV_SP_FP ? REG_BIT(REG_FP) : PRESERVED_REGS);
	}

	if (unwind_reg(s, source, REG_FP, &fp) != WALK_MORE ||
	    fp - s->regs[REG_SP] > MAX_GUESSED_FRAME || fp & 7)
		return TRUNCATED_NO_ROW;
	if (!unwind_read(source, fp + 8, &pc))
		return TRUNCATED_READ;
	unwind_spill(s, REG_FP, fp);
	s->regs[REG_SP] = fp + 16;
	s->known |= REG_BIT(REG_SP);
	return unwind_return(s, pc, PRESERVED_REGS);
}

/* bl; and blr, with a signed pointer too. */
shared_inline bool ends_with_call(__u64 before)
{
	__u32 last = before >> 32;

	return (last & 0xfc000000) == 0x94000000 || (last & 0xfeff0000) == 0xd63f0000;
}

shared_inline bool is_signal_trampoline(__u32 code)
{
	return code == 0xd2801168; /* mov x8, #139 */
}

/* Whether a function has no frame here, as it cannot at a call. */
shared_inline bool rule_is_bare(const struct unwind_state *s, const struct rule *rule)
{
	return (rule->flags & RULE_RETURN_IN_REG) && rule->operand == REG_RETURN;
}
