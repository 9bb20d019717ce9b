/*
 * The native unwinder's work for one frame. The kernel runs it on live stacks, and userspace on
 * the copies of deferred samples. The includer first defines unwind_read(), with the walk as its
 * source, and these:
 *
 *   walk_locate(w, address)              puts the address's mapping in w->vma and returns
 *                                        WALK_MORE, or says why the walk stops
 *   walk_find_rule(w, offset)            returns the enum chunk_kind at that offset of w->vma's
 *                                        file, and for CHUNK_ROWS sets w->rule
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

/*
 * Records the frame at state.pc and moves to its caller. With WALK_DEFERRED, or with WALK_MORE and
 * another unwinder in w->next, it has done neither.
 */
shared_inline enum walk_status native_step(struct walk *w)
{
	__u64 address = unwind_position(&w->state);
	enum walk_status status;

	if (w->depth >= MAX_USER_FRAMES)
		return TRUNCATED_DEPTH;
	/* Most callers are in their callee's file. */
	if (!vma_holds(&w->vma, address) && (status = walk_locate(w, address)) != WALK_MORE)
		return w->stop_with && status != WALK_DEFERRED ? w->stop_with : status;
	if (w->vma.runtime)
		walk_meet_runtime(w, &w->vma);

	__u64 object = w->vma.file, position = address - w->vma.start + w->vma.offset;
	enum chunk_kind kind = object ? walk_find_rule(w, position) : CHUNK_JIT;

	if (kind == CHUNK_ABSENT)
		return WALK_DEFERRED;
	if (kind == CHUNK_JIT) {
		if ((w->styles & RUNTIME_ON_STACK) && !w->declined && !w->stop_with) {
			w->next = UNWINDER_RUNTIME;
			return WALK_MORE;
		}
		w->declined = false;
		w->met_jit = true;
		w->rule.kind = RULE_GENERATED;
		object = w->process;
		position = address | FRAME_JIT_BIT;
	} else if (kind == CHUNK_ROWS) {
		position += unwind_name_shift(&w->state, &w->rule);
	}

	status = w->stop_with		 ? w->stop_with
		 : kind == CHUNK_NO_FILE ? TRUNCATED_NO_FILE
					 : unwind_step(&w->state, w, &w->rule);
	/* A list's frames are merged in by the stack pointer of the frame's caller. */
	if (w->vma.runtime)
		position |= frame_sp(w->state.regs[REG_SP]);
	walk_add_frame(w, object, position);
	w->depth++;
	return status;
}
