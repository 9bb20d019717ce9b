/* The steps on x86-64. Part of unwind/step.h. */
#pragma once

#define PRESERVED_REGS                                                                             \
	(REG_BIT(REG_SP) | REG_BIT(REG_BX) | REG_BIT(REG_BP) | REG_BIT(REG_12) | REG_BIT(REG_13) | \
	 REG_BIT(REG_14) | REG_BIT(REG_15))

/*
 * Moves to the caller whose call left its return address just below `cfa`. Scratch registers stay
 * as they are: assembly that knows its callees may have its own frame hang from one.
 */
shared_inline enum walk_status unwind_return(struct unwind_state *s, const void *source, __u64 cfa)
{
	if (!unwind_load(s, source, cfa - unwind_word_size(s), &s->pc))
		return TRUNCATED_READ;
	s->regs[REG_SP] = cfa;
	s->after_call = 1;
	s->interrupted = s->inferred = 0;
	return WALK_MORE;
}

shared_inline enum walk_status unwind_saved(struct unwind_state *s, const void *source,
					    const struct rule *rule, __u64 cfa)
{
	__u64 bp = 0;

	if (rule->saved.from_bp && unwind_reg(s, source, REG_BP, &bp) != WALK_MORE)
		return TRUNCATED_REGISTER;
#pragma GCC unroll 6
	for (unsigned int i = 0; i < SAVED_REGS; i++) {
		__s64 words = (int)rule->saved.words[i];

		if (words == SAVED_LOST)
			s->known &= ~REG_BIT(saved_reg(i));
		else if (rule->saved.from_bp & 1U << i)
			unwind_spill(s, saved_reg(i), bp + unwind_word_size(s) * words);
		else if (words != SAVED_SAME)
			unwind_spill(s, saved_reg(i), cfa + unwind_word_size(s) * words);
	}
	return WALK_MORE;
}

/* Nearly every frame is a 64-bit one that hangs from sp, and needs none of the checks below. */
shared_inline bool rule_is_plain(const struct unwind_state *s, const struct rule *rule)
{
	return rule->kind == RULE_CFA && rule->cfa_reg == REG_SP && rule->cfa_offset > 0 &&
	       !(rule->flags | rule->saved.from_bp | s->narrow);
}

shared_inline enum walk_status unwind_plain(struct unwind_state *s, const void *source,
					    const struct rule *rule)
{
	__u64 cfa = s->regs[REG_SP] + rule->cfa_offset;

#pragma GCC unroll 6
	for (unsigned int i = 0; i < SAVED_REGS; i++) {
		__s64 words = (int)rule->saved.words[i];

		if (words == SAVED_SAME)
			continue;
		if (words == SAVED_LOST)
			s->known &= ~REG_BIT(saved_reg(i));
		else
			unwind_spill(s, saved_reg(i), cfa + 8 * words);
	}
	s->regs[REG_SP] = cfa;
	s->after_call = 1;
	s->interrupted = s->inferred = 0;
	return unwind_read(source, cfa - 8, &s->pc) ? WALK_MORE : TRUNCATED_READ;
}

shared_inline enum walk_status unwind_by_cfa(struct unwind_state *s, const void *source,
					     const struct rule *rule)
{
	if (rule_is_plain(s, rule))
		return unwind_plain(s, source, rule);

	__u64 cfa, pc = 0;
	enum walk_status status = unwind_reg(s, source, rule->cfa_reg, &cfa);

	if (status != WALK_MORE)
		return status;
	cfa += rule->cfa_offset;
	if (rule->kind == RULE_PLT && (s->pc & 15) >= rule->operand)
		cfa += unwind_word_size(s);
	if (rule_loads_cfa(rule) && (status = unwind_load_cfa(s, source, rule, &cfa)) != WALK_MORE)
		return status;

	if (rule->flags & RULE_RETURN_IN_REG) {
		status = unwind_reg(s, source, rule->operand, &pc);
		if (status != WALK_MORE)
			return status;
	} else if (rule->cfa_reg == REG_SP && rule->kind == RULE_CFA && cfa <= s->regs[REG_SP]) {
		/* Any other base may lead to another stack, as Go's switches do. */
		return TRUNCATED_FRAME;
	}

	bool trusts_scratch =
		!s->interrupted && !(PRESERVED_REGS >> (rule->cfa_reg & (REGS - 1)) & 1);

	status = unwind_saved(s, source, rule, cfa);
	if (status == WALK_MORE)
		status = unwind_return(s, source, cfa);
	if (rule->flags & RULE_RETURN_IN_REG)
		s->pc = pc;
	if (rule->flags & RULE_RETURN_EXACT)
		s->after_call = 0;
	s->inferred = (rule->flags & RULE_INFERRED) | trusts_scratch;
	return status;
}

/* `sp_at` is the address of the saved sp in a sigcontext, which both kinds of frame have. */
shared_inline enum walk_status unwind_narrow_signal(struct unwind_state *s, const void *source,
						    __u64 sp_at)
{
	if (!unwind_load(s, source, sp_at, &s->regs[REG_SP]) ||
	    !unwind_load(s, source, sp_at + 28, &s->pc))
		return TRUNCATED_READ;
	s->regs[REG_DI_32] = sp_at - 12;
	s->regs[REG_SI_32] = sp_at - 8;
	s->regs[REG_BP] = sp_at - 4;
	s->regs[REG_BX] = sp_at + 4;
	s->regs[REG_DX] = sp_at + 8;
	s->regs[REG_CX] = sp_at + 12;
	s->regs[REG_AX] = sp_at + 16;
	return unwind_into_interrupted(s);
}

/* The kernel's signal frame: the offsets are those of uc_mcontext in a ucontext. */
shared_inline enum walk_status unwind_signal(struct unwind_state *s, const void *source,
					     const struct rule *rule)
{
	__u64 context = s->regs[REG_SP] + 40;

	if (s->narrow)
		return unwind_narrow_signal(s, source, s->regs[REG_SP] + rule->cfa_offset);
	if (!unwind_read(source, context + 120, &s->regs[REG_SP]) ||
	    !unwind_read(source, context + 128, &s->pc))
		return TRUNCATED_READ;
#pragma GCC unroll 8
	for (__u64 i = 0; i < 8; i++)
		s->regs[REG_8 + i] = context + 8 * i;
	s->regs[REG_DI] = context + 64;
	s->regs[REG_SI] = context + 72;
	s->regs[REG_BP] = context + 80;
	s->regs[REG_BX] = context + 88;
	s->regs[REG_DX] = context + 96;
	s->regs[REG_AX] = context + 104;
	s->regs[REG_CX] = context + 112;
	return unwind_into_interrupted(s);
}

/* Go before 1.21 switches to a thread's system stack without a frame. */
shared_inline enum walk_status unwind_go_system(struct unwind_state *s, const void *source)
{
	__u64 sp = 0;
	enum walk_status status = unwind_goroutine_sp(s, source, REG_14, &sp);

	return status == WALK_MORE ? unwind_return(s, source, sp + 8) : status;
}

/* asmcgocall leaves the goroutine and its depth below g->stack.hi; or no g and its own sp. */
shared_inline enum walk_status unwind_go_cgo(struct unwind_state *s, const void *source)
{
	__u64 g, sp, top;

	if (s->interrupted)
		return TRUNCATED_REGISTER;
	if (!unwind_read(source, s->regs[REG_SP] + 48, &g) ||
	    !unwind_read(source, s->regs[REG_SP] + 40, &sp))
		return TRUNCATED_READ;
	if (g) {
		if (!unwind_read(source, g + 8, &top))
			return TRUNCATED_READ;
		sp = top - sp;
	}
	return unwind_return(s, source, sp + 8);
}

/* Instructions, as the little-endian words that they read as. */
#define CODE_PUSH_BP 0x55
#define CODE_RET 0xc3
#define CODE_MOV_SP_BP 0xe58948
#define CODE_MOV_SP_BP_2 0xec8b48
#define CODE_ENDBR 0xfa1e0ff3
/* A JVM touches the stack before it pushes bp, and polls for a safepoint after it pops it. */
#define CODE_STACK_BANG 0x248489
#define CODE_SAFEPOINT_POLL 0xa73b49

/* glibc ends clone's unwind data before these: syscall; test %rax,%rax; jl; jz; ret. */
shared_inline bool is_end_of_clone(__u64 code)
{
	if ((code & 0xffffffffffff) == 0x7cc08548050f)
		return code >> 56 == 0x74;
	if ((code & 0xffffff) == 0xc08548)
		code >>= 24;
	if ((__u8)code == 0x7c)
		code >>= 16;
	return (code & 0xffffff) == 0xc30174;
}

/* A few bytes between two functions' unwind data are taken for padding, and have no rule. */
shared_inline enum walk_status unwind_without_rule(struct unwind_state *s, const void *source)
{
	__u64 code = 0, ax;

	if (unwind_is_at_first_sp(s))
		return WALK_COMPLETE;
	if (!s->interrupted || !unwind_read(source, s->pc, &code))
		return TRUNCATED_NO_ROW;
	if (is_end_of_clone(code) && unwind_reg(s, source, REG_AX, &ax) == WALK_MORE && !ax)
		return WALK_COMPLETE; /* the new thread */
	if (!is_end_of_clone(code) && (__u8)code != CODE_RET)
		return TRUNCATED_NO_ROW;
	return unwind_return(s, source, s->regs[REG_SP] + unwind_word_size(s));
}

shared_inline enum walk_status unwind_by_frame_pointer(struct unwind_state *s, const void *source)
{
	__u64 sp = s->regs[REG_SP], code = 0, bp;

	if (s->interrupted)
		unwind_read(source, s->pc, &code);

	/* In a prologue or at the end, bp still belongs to the caller. */
	if ((__u32)code == CODE_ENDBR)
		code >>= 32;
	if ((__u8)code == CODE_PUSH_BP || (__u8)code == CODE_RET ||
	    (code & 0xffffff) == CODE_SAFEPOINT_POLL ||
	    ((code & 0xffffff) == CODE_STACK_BANG && code >> 56 == CODE_PUSH_BP))
		return unwind_return(s, source, sp + 8);
	if ((code & 0xffffff) == CODE_MOV_SP_BP || (code & 0xffffff) == CODE_MOV_SP_BP_2)
		return unwind_return(s, source, sp + 16);

	if (unwind_reg(s, source, REG_BP, &bp) != WALK_MORE || bp - sp > MAX_GUESSED_FRAME ||
	    bp & 7)
		return TRUNCATED_NO_ROW;
	s->known = REG_BIT(REG_SP);
	unwind_spill(s, REG_BP, bp);
	return unwind_return(s, source, bp + 16);
}

#define CODE_CALL 0xe8
#define CODE_CALL_INDIRECT 0x10ff /* in the first byte and three bits of the second */

/* Whether an indirect call of this length ends with these eight bytes. */
shared_inline bool is_indirect_call(__u64 before, unsigned int length)
{
	__u64 code = before >> 8 * (8 - length);
	unsigned int mode = code >> 14 & 3, base = code >> 8 & 7,
		     has_index = mode != 3 && base == 4;

	if ((code & 0x38ff) != CODE_CALL_INDIRECT)
		return false;
	if (has_index)
		base = code >> 16 & 7;
	return length == 2 + has_index +
				 (mode == 1			      ? 1
				  : mode == 2 || (!mode && base == 5) ? 4
								      : 0);
}

shared_inline bool ends_with_call(__u64 before)
{
	return (__u8)(before >> 24) == CODE_CALL || is_indirect_call(before, 2) ||
	       is_indirect_call(before, 3) || is_indirect_call(before, 4) ||
	       is_indirect_call(before, 6) || is_indirect_call(before, 7);
}

/* They load the number of rt_sigreturn into rax or eax; or in 32 bits, that or pop and sigreturn's.
 */
shared_inline bool is_signal_trampoline(__u32 code)
{
	return code == 0x0fc0c748 || code == 0x0fb8 || code == 0xadb8 || code == 0x77b858;
}

/* Whether a function has no frame here, as it cannot at a call. */
shared_inline bool rule_is_bare(const struct unwind_state *s, const struct rule *rule)
{
	return rule->kind == RULE_CFA && rule->cfa_reg == REG_SP &&
	       rule->cfa_offset == (__s32)unwind_word_size(s);
}
