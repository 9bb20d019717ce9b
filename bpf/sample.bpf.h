/* From the current task to a stack that userspace knows, or will. */
#pragma once

#include "first_sight.bpf.h"
#include "interpreted.bpf.h"

enum sent {
	SENT_NOTHING, /* the ring is full */
	SENT_STACK,
	SENT_UNFINISHED,
};

/* Goes on from the kernel's frames. Returns an enum sent. */
__noinline int walk_and_send(struct sample *s)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!s)
		return SENT_NOTHING;
	if (!has_user_stack(task))
		return send_stack(s) ? SENT_STACK : SENT_NOTHING;

	struct stack_record *stack = &s->head.stack;
	struct vma *vma = &s->head.vma;
	bool leaf_only = walk_user(s, task);

	if (s->met_jit)
		announce_jit(s);
	if (has_interpreters && !leaf_only && !walk_interpreted(s))
		return SENT_NOTHING;
	if (stack->status == WALK_NO_TABLE) {
		if (send_unfinished(s, leaf_only))
			return SENT_UNFINISHED;
		add_frame(s, vma->file, unwind_position(&s->head.state) - vma->start + vma->offset);
		stack->status = CUT_SIGHT_BUDGET;
	}
	if (leaf_only)
		stack->status = CUT_32_BIT;
	return send_stack(s) ? SENT_STACK : SENT_NOTHING;
}
