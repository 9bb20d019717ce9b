/* From the current task to a stack that userspace knows, or will. */
#pragma once

#include "bpf/events/defer.h"

enum sent {
	SENT_NOTHING, /* the ring is full */
	SENT_STACK,
	SENT_DEFERRED,
};

/* Returns whether the task has a user stack to walk. */
__noinline int begin_current_walk(void)
{
	struct task_struct *task = current_task();
	struct sample *s = current_sample();

	if (!s)
		return false;
	s->step = STEP_END;
	s->head.walk.met_jit = false;
	s->head.walk.status = WALK_COMPLETE;
	if (!has_user_stack(task))
		return false;
	begin_user_walk(s, SCRATCH_CURRENT, task);
	return true;
}

/* Userspace must open a JIT's symbol files while its process lives. */
__noinline int announce_jit(void)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	__u64 mark = id_mix(s->head.walk.process, s->phase.epoch);
	struct jit_record record = {
		RECORD_JIT, s->head.key.pid, s->head.walk.process, s->head.context, {}
	};

	if (was_sent(mark))
		return 0;
	read_birth((void *)bpf_get_current_task(), &record.birth);
	if (!bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		mark_sent(mark);
	return 0;
}

/* Returns an enum sent. */
__noinline int send_walked(void)
{
	struct sample *s = current_sample();

	if (!s || s->step == STEP_UNSENT)
		return SENT_NOTHING;

	struct walk *w = &s->head.walk;

	if (w->met_jit)
		announce_jit();
	if (w->status == WALK_DEFERRED) {
		if (send_deferred())
			return SENT_DEFERRED;
		if (w->lacks_generated_rule)
			add_frame(s, w->process, unwind_position(&w->state) | FRAME_JIT_BIT);
		else
			add_frame(s, w->vma.file,
				  unwind_position(&w->state) - w->vma.start + w->vma.offset);
		w->status = w->stop_with ?: TRUNCATED_COPY_BUDGET;
	}
	s->head.stack.status = w->status;
	return send_stack() ? SENT_STACK : SENT_NOTHING;
}

/* Goes on from the kernel's frames. `programs` is the caller's map of unwinders. */
static __always_inline enum sent walk_and_send(void *context, void *programs)
{
	if (begin_current_walk())
		walk_user(context, programs);
	return send_walked();
}
