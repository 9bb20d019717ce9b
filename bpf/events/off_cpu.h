/*
 * Time off the CPU. A thread's stack is walked as it leaves the CPU, and its time is counted when
 * it comes back. These programs run at every context switch, so most of their runs must do little.
 */
#pragma once

#include "bpf/events/wait_count.h"
#include "bpf/events/wakers.h"

/* If the task `has_run` since, its kernel stack is no longer that of the wait. */
static __always_inline void end_wait(struct sample *s, struct task_struct *task, struct wait *wait,
				     __u64 now, bool has_run)
{
	/* Whoever takes `since` counts the time after it: a sweep may be at work on another CPU. */
	__u64 since = exchange(&wait->since, 0);
	struct wait *copy = &s->wait;

	if (!since || stopped || (has_run && since >= now))
		return;
	if (wait->cpu_mark && wait->cpu_mark < now)
		wait->cpu_mark += now - wait->began;
	if (!(s->wait_weight = weigh_wait(wait, now)))
		return;
	*copy = *wait;
	copy->since = since;
	advance_sequence(s);
	note_ahead(s, SCRATCH_CURRENT, now);
	if (describe(s, SCRATCH_CURRENT, task)) {
		if (!(s->head.key.stack = stack_of(copy, address_of(task)))) {
			if (has_run)
				begin_stack(s);
			else
				walk_waiting_kernel(s, SCRATCH_CURRENT, task);
			if (has_run || copy->origin != ORIGIN_FORK)
				s->head.stack.status = TRUNCATED_UNSAMPLED;
			if (!send_stack())
				s->head.key.stack = STACK_LOST;
		}
		count_wait(SCRATCH_CURRENT, now, false);
	}
	advance_sequence(s);
}

static __always_inline void switch_in(struct sample *s, struct task_struct *task, __u64 now)
{
	__u64 key = (__u64)task;
	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	if (wait)
		end_wait(s, task, wait, now, false);
}

static __always_inline void switch_out(struct sample *s, void *context, bool preempted, __u64 now)
{
	struct task_struct *task = current_task();
	__u64 key = bpf_get_current_task();

	if (stopped || (follow(task, flags) & PF_KTHREAD))
		return;

	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	/* The kernel did not report the switch to this task. Its CPU time tells when that was. */
	if (wait && wait->since)
		end_wait(s, task, wait, now - (cpu_time_of(task) - wait->cpu_time), true);
	if (!(task_state(task) & TASK_DEAD) && !wait && !is_turned_down(s, task) &&
	    identify(SCRATCH_CURRENT, key))
		wait = add_wait(s, key);
	if (!wait)
		return;
	begin_wait(wait, task, preempted || !task_state(task), ORIGIN_SWITCH, now);
	if (!(task_state(task) & TASK_DEAD) && !pick(s, wait, task))
		return;
	if ((task_state(task) & TASK_DEAD) || !describe_current(s)) {
		remove_wait(key, wait->cgroup_key);
		return;
	}

	advance_sequence(s);
	begin_stack(s);
	walk_kernel(s, context);
	s->head.weight = 0;
	s->head.waiter = (struct waiter_id){ key, now };
	s->head.key.stack = ticket_for(key, wait);

	enum sent result = walk_and_send(context, &wait_unwinders);

	wait->stack = result ? s->head.key.stack : STACK_LOST;
	if (result == SENT_STACK && s->head.stack.status == TRUNCATED_COPY_BUDGET) {
		wait->lacks_copy = true;
		watch(wait);
	}
	advance_sequence(s);
}

/* The arguments are whether it is a preemption, the task that leaves, and the one that comes. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	struct sample *s = current_sample();
	__u64 now = now_us();

	if (!s)
		return 0;
	switch_out(s, context, (__u8)context[0], now);
	switch_in(s, (void *)context[2], now);
	if (config.wakers)
		note_turn((void *)context[2], now);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *context)
{
	__u64 key = context[0];
	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	if (wait && wait->since && !wait->woken)
		become_runnable(wait, (void *)context[0], now_us());
	return 0;
}

/* Interrupts are off here, so no switch can use the sample meanwhile. */
SEC("tp_btf/sched_wakeup_new")
int on_new_task(__u64 *context)
{
	struct sample *s = current_sample();
	struct task_struct *task = (void *)context[0];

	if (!s || stopped || (follow(task, flags) & PF_KTHREAD) ||
	    !identify(SCRATCH_CURRENT, address_of(task)))
		return 0;

	struct wait *wait = add_wait(s, address_of(task));

	if (wait)
		begin_wait(wait, task, true, ORIGIN_FORK, now_us());
	return 0;
}
