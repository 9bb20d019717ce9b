/*
 * Before each drain, userspace runs a sweep over all threads. It counts the long waits in progress,
 * and has userspace unwind those that have no stack: they were not picked, or began earlier.
 */
#pragma once

#include "bpf/events/wait_count.h"
#include "bpf/events/wakers.h"

/* Userspace sets these before each. */
volatile __u32 sweep_kind;
volatile __u64 since_last_sweep; /* in microseconds */

/*
 * A thread with no entry cannot be timed. Each sweep that finds it off the CPU counts the time
 * since the last sweep as lost, which is right on average.
 */
__noinline int count_untimed(void)
{
	struct sample *s = sample_at(SCRATCH_SWEEP);

	if (!s)
		return 0;
	s->head.weight = since_last_sweep;

	struct sample_counters *counters = take(s, COUNT_WAITS);

	if (counters)
		atomic_add(&counters->accounts[COUNT_WAITS].lost[LOSS_THREADS_FULL],
			   s->head.weight);
	return 0;
}

/* For a thread with no entry. It may have been off the CPU since before it was selected. */
static __always_inline struct wait *seed(struct sample *s, struct task_struct *task, __u64 now)
{
	__u64 switches = follow(task, nvcsw) + follow(task, nivcsw);

	if (is_on_cpu(task) || !identify(SCRATCH_SWEEP, address_of(task)))
		return NULL;

	struct wait *wait = add_wait(s, address_of(task));

	if (!wait)
		count_untimed();
	if (!wait || wait->began)
		return NULL;
	begin_wait(wait, task, !task_state(task), ORIGIN_SWEEP, now);
	if (is_on_cpu(task) || BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != switches)
		compare_and_swap(&wait->since, now, 0);
	return wait;
}

/* False if the iterator's buffer is full. It then comes back to this task. */
static __always_inline bool report_blocked(struct sample *s, struct seq_file *out,
					   struct task_struct *task, __u64 began)
{
	struct deferred_record *head = &s->head;

	walk_waiting_kernel(s, SCRATCH_SWEEP, task);
	head->walk.status = WALK_COMPLETE;
	head->walk.runtime_count = head->walk.met_jit = 0;
	if (has_user_stack(task)) {
		begin_user_walk(s, SCRATCH_SWEEP, task);
		head->walk.status = WALK_DEFERRED;
		if (read_code_vma(SCRATCH_SWEEP, unwind_position(&head->walk.state)))
			head->walk.vma = s->found_vma;
	}
	stamp_deferred(s, SCRATCH_SWEEP, address_of(task));
	head->weight = head->code.before = head->code.after = 0;
	head->waiter = (struct waiter_id){ address_of(task), began };
	return !bpf_seq_write(out, head, sizeof(*head) + frames_size(s));
}

/* A younger one would be over before userspace could read its stack. */
static __always_inline bool wants_unwinding(const struct wait *wait, __u64 now)
{
	return needs_stack(wait) && wait->claimed != wait->began &&
	       (wait->origin == ORIGIN_SWEEP || now - wait->began >= SINGLE_WAIT);
}

/* A short wait is left to be counted whole, when its length is known. */
static __always_inline bool wants_counting(const struct wait *wait, __u64 now)
{
	if (sweep_kind == SWEEP_LAST)
		return counts_as_itself(wait, now);
	return sweep_kind == SWEEP_COUNT && now - wait->began >= LONG_WAIT;
}

/* Others have come since these cgroups took their entries, so they give some back. */
static __always_inline void give_way(__u64 task, const struct wait *copy)
{
	struct share_use *share = bpf_map_lookup_elem(&shares, &copy->cgroup_key);

	if (share && !copy->woken && exceeds_share(share->waits - WAITS_FOR_EACH_FREE - 1))
		remove_wait(task, copy->cgroup_key);
}

static __always_inline void sweep(struct sample *s, struct seq_file *out, struct task_struct *task)
{
	__u64 key = address_of(task);
	struct wait *wait = bpf_map_lookup_elem(&waits, &key), *copy = &s->wait;

	if (!wait &&
	    (sweep_kind == SWEEP_UNWIND || (follow(task, flags) & (PF_KTHREAD | PF_EXITING))))
		return;

	__u64 now = now_us();

	s->phase.word = phase.word; /* it cannot change: userspace is in this call */
	if (!wait && !(wait = seed(s, task, now)))
		return;
	*copy = *wait;
	if (!copy->since || copy->since > now ||
	    (!wants_unwinding(copy, now) && !wants_counting(copy, now)))
		return;
	/* A switch that was not reported leaves `since` set, and so may a race without atomics. */
	if (is_on_cpu(task))
		return;
	note_ahead(s, SCRATCH_SWEEP, now);
	if (!describe(s, SCRATCH_SWEEP, task))
		return;
	if (wants_unwinding(copy, now)) {
		s->head.key.stack = ticket_for(key, copy);
		if (!report_blocked(s, out, task, copy->began))
			return;
		wait->claimed = copy->claimed = copy->began;
	}
	s->head.key.stack = stack_of(copy, key);
	if (!s->head.key.stack || !wants_counting(copy, now) ||
	    !compare_and_swap(&wait->since, copy->since, now))
		return;
	if (copy->woken)
		wait->throttled = throttled_by(copy, now);
	s->wait_weight = WEIGHT_OF_ONE;
	count_wait(SCRATCH_SWEEP, now, now - copy->began >= LONG_WAIT);
	give_way(key, copy);
}

SEC("iter/task")
int sweep_waits(struct bpf_iter__task *context)
{
	struct sample *s = sample_at(SCRATCH_SWEEP);
	struct task_struct *task = context->task;

	if (s && task)
		sweep(s, context->meta->seq, task);
	return 0;
}
