/* From the current task to a stack that userspace knows, or will. */
#pragma once

#include "first_sight.bpf.h"
#include "runtimes.bpf.h"

enum sent {
	SENT_NOTHING, /* the ring is full */
	SENT_STACK,
	SENT_UNFINISHED,
};

/* Returns whether an interpreter's frames are to follow. */
__noinline int walk_native(struct sample *s)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!s)
		return false;
	s->step = STEP_END;
	s->leaf_only = false;
	if (!has_user_stack(task))
		return false;
	walk_user(s, task);
	if (s->met_jit)
		announce_jit(s);
	return has_interpreters && !s->leaf_only && find_interpreter(s);
}

/* Returns an enum sent. */
__noinline int send_walked(struct sample *s)
{
	if (!s || s->step == STEP_UNSENT)
		return SENT_NOTHING;

	struct stack_record *stack = &s->head.stack;
	struct vma *vma = &s->head.vma;

	if (stack->status == WALK_NO_TABLE) {
		if (send_unfinished(s))
			return SENT_UNFINISHED;
		add_frame(s, vma->file, unwind_position(&s->head.state) - vma->start + vma->offset);
		stack->status = CUT_SIGHT_BUDGET;
	}
	if (s->leaf_only)
		stack->status = CUT_32_BIT;
	return send_stack(s) ? SENT_STACK : SENT_NOTHING;
}

/* Goes on from the kernel's frames. */
static __always_inline enum sent walk_and_send(struct sample *s, void *context)
{
	if (walk_native(s))
		call_walker(context);
	return send_walked(s);
}
