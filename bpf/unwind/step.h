/*
 * One step of a stack walk. This compiles both as BPF and as plain C: the kernel walks
 * live stacks with it, and userspace unwinds deferred samples from a copy.
 *
 * The includer first defines unwind_read(source, address, &word), true if it could read.
 *
 * A saved register is not read when its frame is left. Its address is noted, and it is read only
 * if a later rule needs it, so most steps cost the one read of the return address.
 */
#pragma once

#include "bpf/abi/generated.h"
#include "bpf/abi/walk.h"

#define REG_BIT(r) (1U << (r))
#define ALL_REGS (__u32)((1ULL << REGS) - 1)

/* A larger frame under an unchecked frame pointer is more likely a register used for data. */
#define MAX_GUESSED_FRAME (1 << 20)

/* The position that the frame's rule and name are looked up by. */
shared_inline __u64 unwind_position(const struct unwind_state *s)
{
	return s->pc - s->after_call;
}

shared_inline __u64 unwind_word_size(const struct unwind_state *s)
{
	return 8 - s->narrow;
}

/* Reads one of the program's words. */
shared_inline bool unwind_load(const struct unwind_state *s, const void *source, __u64 address,
			       __u64 *value)
{
	__u64 skipped = address & s->narrow;

	if (!unwind_read(source, address - skipped, value))
		return false;
	*value = *value >> 8 * skipped & ~0ULL >> 8 * s->narrow;
	return true;
}

shared_inline enum walk_status unwind_reg(struct unwind_state *s, const void *source, __u32 r,
					  __u64 *value)
{
	r &= REGS - 1;
	if (!(s->known & REG_BIT(r)))
		return TRUNCATED_REGISTER;
	*value = s->regs[r];
	if ((s->spilled & REG_BIT(r)) && !unwind_load(s, source, *value, value))
		return TRUNCATED_READ;
	return WALK_MORE;
}

shared_inline void unwind_spill(struct unwind_state *s, enum reg r, __u64 address)
{
	s->regs[r] = address;
	s->known |= REG_BIT(r);
	s->spilled |= REG_BIT(r);
}

/* Turns the register's value in `cfa`, with the rule's offset added, into the CFA. */
shared_inline enum walk_status unwind_load_cfa(struct unwind_state *s, const void *source,
					       const struct rule *rule, __u64 *cfa)
{
	__u64 added = rule->operand, index = 0;

	if (rule->kind == RULE_CFA_INDEXED) {
		if (unwind_reg(s, source, rule->operand, &index) != WALK_MORE)
			return TRUNCATED_REGISTER;
		added = 8;
	}
	if (!unwind_load(s, source, *cfa + 8 * index, cfa) ||
	    (rule->kind == RULE_CFA_LOADED_TWICE && !unwind_load(s, source, *cfa, cfa)))
		return TRUNCATED_READ;
	*cfa += added;
	return WALK_MORE;
}

shared_inline bool rule_loads_cfa(const struct rule *rule)
{
	return rule->kind >= RULE_CFA_LOADED && rule->kind <= RULE_CFA_INDEXED;
}

/* What comes just before a return address. */
enum landing {
	LANDING_UNKNOWN,
	LANDING_AFTER_CALL,
	LANDING_ELSEWHERE,
	LANDING_PENDING, /* userspace is reading the code */
};

/* Ends a signal frame's step, which has read sp and pc and noted where the other registers lie. */
shared_inline enum walk_status unwind_into_interrupted(struct unwind_state *s)
{
	s->known = ALL_REGS;
	s->spilled = ALL_REGS & ~REG_BIT(REG_SP);
	s->after_call = s->inferred = 0;
	s->interrupted = 1;
	return WALK_MORE;
}

/* The entry points of ld.so and musl. Nothing else runs this close to the first sp. */
shared_inline bool unwind_is_at_first_sp(const struct unwind_state *s)
{
	return s->regs[REG_SP] - (s->first_sp - 16) <= 32;
}

/* From g0 to g0->m->curg->sched.sp. These offsets hold from Go 1.17 to 1.20. */
shared_inline enum walk_status unwind_goroutine_sp(struct unwind_state *s, const void *source,
						   enum reg holder, __u64 *sp)
{
	__u64 g0, m, g, owner;

	if (s->interrupted || unwind_reg(s, source, holder, &g0) != WALK_MORE)
		return TRUNCATED_REGISTER;
	if (!unwind_read(source, g0 + 48, &m) || !unwind_read(source, m + 192, &g) ||
	    !unwind_read(source, g + 48, &owner) || !unwind_read(source, g + 56, sp))
		return TRUNCATED_READ;
	return owner == m ? WALK_MORE : TRUNCATED_FRAME;
}

#if TARGET_IS_ARM64
#include "bpf/unwind/arm64/step.h"
#else
#include "bpf/unwind/x86/step.h"
#endif

/* A signal trampoline that has no rule follows no call either, and is no fiber's entry. */
shared_inline enum landing unwind_landing(const struct code_words *code)
{
	if (ends_with_call(code->before))
		return LANDING_AFTER_CALL;
	return code->before && !is_signal_trampoline(code->after) ? LANDING_ELSEWHERE
								  : LANDING_UNKNOWN;
}

/* Turns `s` into the caller's state and returns WALK_MORE, or says how the walk ends. */
shared_inline enum walk_status unwind_step(struct unwind_state *s, const void *source,
					   const struct rule *rule)
{
	/* The system call's result is in the first register on each machine. */
	if ((rule->flags & RULE_CLONES) && s->interrupted && !s->spilled && !s->regs[0])
		return WALK_COMPLETE;

	switch (rule->kind) {
	case RULE_CFA:
	case RULE_CFA_LOADED:
	case RULE_CFA_LOADED_TWICE:
	case RULE_CFA_INDEXED:
	case RULE_PLT:
		return unwind_by_cfa(s, source, rule);
	case RULE_ENTRY:
		return WALK_COMPLETE;
	case RULE_SIGNAL:
		return unwind_signal(s, source, rule);
	case RULE_GO_SYSTEM:
		return unwind_go_system(s, source);
	case RULE_GO_CGO:
		return unwind_go_cgo(s, source);
	case RULE_NONE:
		return unwind_without_rule(s, source);
	case RULE_FRAME_POINTER:
		return unwind_by_frame_pointer(s, source);
	default:
		return TRUNCATED_RULE;
	}
}

/* What is added to a frame's position: no call precedes a signal trampoline. */
shared_inline __u64 unwind_name_shift(const struct unwind_state *s, const struct rule *rule)
{
	return rule->kind == RULE_SIGNAL && !s->interrupted ? s->after_call : 0;
}
