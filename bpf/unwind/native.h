/*
 * The native unwinder's work for one frame. The kernel runs it on live stacks, and userspace on
 * the copies of deferred samples. The includer first defines unwind_read(), with the walk as its
 * source, and these:
 *
 *   walk_locate(w, address)              puts the address's mapping in w->vma and returns
 *                                        WALK_MORE, or says why the walk stops
 *   walk_find_rule(w, offset)            returns the enum chunk_kind at that offset of w->vma's
 *                                        file, and for CHUNK_ROWS sets w->rule
 *   walk_runtime_file(w)                 returns the struct runtime_file of w->vma, or NULL
 *   walk_find_generated_rule(w)          sets w->rule for the code at state.pc, or returns false
 *   walk_landing(w)                      returns the enum landing of state.pc, from the code
 *   walk_add_frame(w, object, position)
 */
#pragma once

#include "bpf/abi/runtime.h"
#include "bpf/unwind/step.h"

/* Remembers a mapping of a runtime, unless the walk has met that runtime before. */
shared_inline void walk_meet_runtime(struct walk *w, const struct vma *vma)
{
#pragma GCC unroll 4
	for (__u32 i = 0; i < MAX_WALK_RUNTIMES; i++) {
		if (i == w->runtime_count) {
			w->runtimes[i] = *vma;
			w->runtime_count++;
		}
		if (w->runtimes[i].runtime == vma->runtime)
			return;
	}
}

/* Puts back a return address that a probe has replaced. A call may have pushed one word. */
shared_inline void walk_past_return_probe(struct walk *w)
{
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_RETURN_PROBES; i++) {
		if (w->state.regs[REG_SP] - w->probes.sps[i] <= 8) {
			w->state.pc = w->probes.addresses[i];
			w->state.after_call = 1;
			return;
		}
	}
}

/*
 * Looks at what precedes a return address only where there is doubt: the step to it was inferred,
 * or its rule is none that a call could have. Inferred rules of files say which are at calls.
 */
shared_inline enum landing check_landing(struct walk *w, enum chunk_kind kind)
{
	const struct unwind_state *s = &w->state;
	const struct rule *rule = &w->rule;

	if (s->interrupted || !s->after_call || rule->kind == RULE_SIGNAL)
		return LANDING_UNKNOWN;
	if (kind == CHUNK_ROWS && (rule->flags & RULE_AT_CALL))
		return LANDING_AFTER_CALL;
	if (kind == CHUNK_ROWS && (rule->flags & RULE_INFERRED))
		return s->inferred ? LANDING_ELSEWHERE : walk_landing(w);
	if (s->inferred ||
	    (kind == CHUNK_ROWS && (rule->kind == RULE_NONE || rule_is_bare(s, rule))))
		return walk_landing(w);
	return LANDING_UNKNOWN;
}

shared_inline bool is_runtime_code(struct walk *w, __u64 offset)
{
	const struct runtime_file *file =
		w->vma.style & RUNTIME_ON_STACK ? walk_runtime_file(w) : NULL;

	return file && runtime_steps_through(file, offset);
}

/*
 * Records the frame at state.pc and moves to its caller. With WALK_DEFERRED, or with WALK_MORE and
 * another unwinder in w->next, it has done neither.
 */
shared_inline enum walk_status native_step(struct walk *w)
{
	enum walk_status status;

	/* Many libraries of fibers end a stack so. A leaf's unwind data is too often wrong for it.
	 */
	if (!w->state.pc)
		return w->depth > 1 && !w->state.inferred ? WALK_COMPLETE : TRUNCATED_ADDRESS;
	if (w->depth - w->runtime_frames >= MAX_USER_FRAMES || w->depth >= MAX_STACK_FRAMES)
		return TRUNCATED_DEPTH;
	if (w->state.pc == w->probes.trampoline)
		walk_past_return_probe(w);

	__u64 address = unwind_position(&w->state);

	/* Most callers are in their callee's file. */
	if (!vma_holds(&w->vma, address) && (status = walk_locate(w, address)) != WALK_MORE)
		return w->stop_with && status != WALK_DEFERRED ? w->stop_with : status;
	if (w->vma.runtime)
		walk_meet_runtime(w, &w->vma);
	else if ((w->rule.flags & RULE_OF_INTERPRETER) && w->state.inferred)
		return TRUNCATED_ADDRESS;

	__u64 object = w->vma.file, position = address - w->vma.start + w->vma.offset;
	bool may_hand_over =
		(w->styles & RUNTIME_ON_STACK) && !w->declined && !w->stop_with && !w->state.narrow;
	enum chunk_kind kind = !object || (may_hand_over && is_runtime_code(w, position))
				       ? CHUNK_JIT
				       : walk_find_rule(w, position);

	if (kind == CHUNK_ABSENT)
		return WALK_DEFERRED;
	if (kind == CHUNK_JIT) {
		if (may_hand_over) {
			w->next = UNWINDER_RUNTIME;
			return WALK_MORE;
		}
		w->met_jit = true;
		w->lacks_generated_rule = !w->stop_with && !walk_find_generated_rule(w);
		if (w->lacks_generated_rule)
			return WALK_DEFERRED;
		object = w->process;
		position = address | FRAME_JIT_BIT;
	} else if (kind == CHUNK_ROWS) {
		position += unwind_name_shift(&w->state, &w->rule);
	}

	enum landing landing = kind == CHUNK_NO_FILE ? LANDING_UNKNOWN : check_landing(w, kind);

	if (landing == LANDING_PENDING)
		return WALK_DEFERRED;
	if (landing == LANDING_ELSEWHERE && w->state.inferred)
		return TRUNCATED_ADDRESS;
	w->declined = false;
	if (landing == LANDING_ELSEWHERE) {
		/* No call left this address: makecontext() and its kin start a fiber so. */
		position++;
		status = WALK_COMPLETE;
	} else {
		status = w->stop_with		 ? w->stop_with
			 : kind == CHUNK_NO_FILE ? TRUNCATED_NO_FILE
						 : unwind_step(&w->state, w, &w->rule);
	}
	/* A list's frames are merged in by the stack pointer of the frame's caller. */
	if (w->vma.style & RUNTIME_HAS_LIST)
		position |= frame_sp(w->state.regs[REG_SP]);
	walk_add_frame(w, object, position);
	w->depth++;
	return status;
}
