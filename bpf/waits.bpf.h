/*
 * Time off the CPU. A thread's stack is walked as it leaves the CPU, and its time is counted when
 * it comes back: as blocked until it was woken, and from then on as throttled or queued.
 *
 * Every wait of a selected thread is timed, but frequent ones are walked only at odds. Before each
 * drain, userspace runs a sweep over all threads. That counts the waits in progress, and has
 * userspace walk those that are old and have no stack: they lost the odds, or began before ctrprof.
 */
#pragma once

#include "pace.bpf.h"
#include "sample.bpf.h"

/* In microseconds. A younger wait would be over before userspace could read its stack. */
#define OLD_WAIT 20000
/* No wait counts as more at its odds. One that would counts as itself, with a stack or without. */
#define MAX_WEIGHED_WAIT 1000000
/* How many threads' worth of waits one CPU walks. */
#define THREADS_AT_FULL_PACE 4

#define STACK_LOST 1
/* Its first wait counts as itself, and has no user frames: it has not run yet. */
#define ODDS_OF_A_NEW_TASK 0

/* The id of a stack that userspace will walk. */
static __always_inline __u64 ticket_for(__u64 task, const struct wait *wait)
{
	return id_mix(id_mix(0, task), wait->began);
}

/* A thread that sleeps all the time in one call must not thin out its rare waits in another. */
static __always_inline struct pace *pace_of(struct wait *wait, struct task_struct *task)
{
	struct sample_regs *regs = (void *)bpf_task_pt_regs(task);
	__u64 call = wait->woken ? 0 : 1 + id_mix(0, regs_system_call(regs)) % (WAIT_PACES - 1);

	asm volatile("" : "+r"(call));
	return &wait->paces[call & (WAIT_PACES - 1)];
}

static __always_inline __u64 throttled_by(const struct wait *wait, __u64 now)
{
	return time_throttled((void *)wait->queue, now * 1000 + wait->clock_offset) / 1000;
}

static __always_inline void become_runnable(struct wait *wait, struct task_struct *task, __u64 now)
{
	struct cfs_rq *queue = has_run_queues() ? BPF_CORE_READ(task, se.cfs_rq) : NULL;

	wait->queue = (__u64)queue;
	wait->clock_offset = throttle_clock(queue) - now * 1000;
	wait->throttled = throttled_by(wait, now);
	wait->woken = now;
}

static __always_inline void begin_wait(struct wait *wait, struct task_struct *task, bool runnable,
				       __u64 now)
{
	wait->began = wait->since = now;
	wait->woken = wait->stack = 0;
	wait->reason = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_IO : WAIT_SLEEP;
	if (runnable)
		become_runnable(wait, task, now);
}

/* NULL unless the task is selected. */
static __always_inline struct wait *add_wait(struct sample *s, __u64 task)
{
	static const struct wait none = {};

	if (!identify(task, &s->head.identity, &s->head.key.pid))
		return NULL;

	struct wait *wait = lookup_or_add(&waits, &task, &none);

	if (!wait)
		__sync_fetch_and_add(&untimed_waits, 1);
	return wait;
}

__noinline int count_part(__u32 scratch, __u32 reason, __u64 weight)
{
	struct sample *s = array_at(&samples, scratch);

	if (!s || !weight)
		return 0;
	s->head.key.wait = reason;
	s->head.weight = weight;

	struct tally *tally = take(s);

	if (tally)
		settle(s, tally,
		       s->head.key.stack == STACK_LOST ? LOSS_RING_FULL : add_count(scratch));
	return 0;
}

/* Counts the time from wait->since under the scratch sample's key, wait->odds times. */
__noinline int count_wait(__u32 scratch, const struct wait *wait, __u64 now)
{
	if (!wait || wait->since >= now)
		return 0;

	__u64 woken = wait->woken > wait->since ? wait->woken : wait->since;
	__u64 runnable = wait->woken && woken < now ? now - woken : 0;
	__s64 throttled = runnable ? (__s64)(throttled_by(wait, now) - wait->throttled) : 0;

	throttled = throttled < 0 ? 0 : throttled > (__s64)runnable ? (__s64)runnable : throttled;
	count_part(scratch, wait->reason, (now - wait->since - runnable) * wait->odds);
	count_part(scratch, WAIT_THROTTLED, throttled * wait->odds);
	count_part(scratch, WAIT_RUNQUEUE, (runnable - throttled) * wait->odds);
	return 0;
}

/* A wait that a sweep found old is counted as itself, whatever its odds were. */
static __always_inline void apply_claim(struct wait *copy, __u64 task)
{
	if (copy->claimed != copy->began)
		return;
	copy->odds = 1;
	if (copy->stack <= STACK_LOST)
		copy->stack = ticket_for(task, copy);
}

static __always_inline void walk_waiting_kernel(struct sample *s, __u32 scratch,
						struct task_struct *task)
{
	begin_stack(s);
	add_kernel_frames(scratch,
			  bpf_get_task_stack(task, s->kernel_addresses, KERNEL_STACK_SIZE, 0));
}

static __always_inline void switch_in(struct sample *s, struct task_struct *task, __u64 now)
{
	__u64 key = address_of(task);
	struct wait *wait = bpf_map_lookup_elem(&waits, &key), *copy = &s->wait;

	if (!wait)
		return;

	/* Whoever takes `since` counts the time after it: a sweep may be at work on another CPU. */
	__u64 since = __sync_lock_test_and_set(&wait->since, 0);
	bool is_new = wait->odds == ODDS_OF_A_NEW_TASK;
	bool as_itself = is_new || (now - since) * wait->odds > MAX_WEIGHED_WAIT;

	if (!since || stopped || (!wait->stack && !as_itself && wait->claimed != wait->began) ||
	    !describe(s, task))
		return;
	*copy = *wait;
	copy->since = since;
	apply_claim(copy, key);
	advance_sequence(s);
	if (as_itself)
		copy->odds = 1;
	if (!copy->stack) {
		walk_waiting_kernel(s, SCRATCH_CURRENT, task);
		s->head.stack.status = is_new ? WALK_WHOLE : CUT_UNPICKED;
		copy->stack = send_stack(s) ? s->head.key.stack : STACK_LOST;
	}
	s->head.key.stack = copy->stack;
	count_wait(SCRATCH_CURRENT, copy, now);
	advance_sequence(s);
}

static __always_inline bool pick(struct sample *s, struct wait *wait, struct task_struct *task)
{
	struct pace *own = pace_of(wait, task);
	__u32 own_odds = pace_odds(own, wait->began, config.pace);
	__u32 cpu_odds = pace_odds(&s->pace, wait->began, THREADS_AT_FULL_PACE * config.pace);

	wait->odds = own_odds * cpu_odds;
	return pace_pick(own, own_odds) && pace_pick(&s->pace, cpu_odds);
}

static __always_inline void switch_out(struct sample *s, void *context, bool preempted, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 key = bpf_get_current_task();

	if (stopped || (task->flags & PF_KTHREAD))
		return;

	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	if (!(task->__state & TASK_DEAD) && !wait && !is_turned_down(s, task))
		wait = add_wait(s, key);
	if (!wait)
		return;
	begin_wait(wait, task, preempted || !task->__state, now);
	if (!(task->__state & TASK_DEAD) && !pick(s, wait, task))
		return;
	if ((task->__state & TASK_DEAD) || !describe_current(s)) {
		bpf_map_delete_elem(&waits, &key);
		return;
	}

	advance_sequence(s);
	begin_stack(s);
	walk_kernel(s, context);
	s->head.weight = 0;
	s->head.waiter = (struct waiter_id){ key, now };
	s->head.key.stack = ticket_for(key, wait);
	wait->stack = walk_and_send(s, context) ? s->head.key.stack : STACK_LOST;
	advance_sequence(s);
}

/* A thread that has been off the CPU since before it was selected. */
static __always_inline struct wait *seed(struct sample *s, struct task_struct *task, __u64 now)
{
	__u64 switches = task->nvcsw + task->nivcsw;
	struct wait *wait = is_on_cpu(task) ? NULL : add_wait(s, address_of(task));

	if (!wait || wait->began)
		return NULL;
	begin_wait(wait, task, !task->__state, now);
	wait->began -= OLD_WAIT;
	wait->odds = 1;
	if (is_on_cpu(task) || BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != switches)
		__sync_val_compare_and_swap(&wait->since, now, 0);
	return wait;
}

/* False if the iterator's buffer is full. It then comes back to this task. */
static __always_inline bool report_blocked(struct sample *s, struct seq_file *out,
					   struct task_struct *task, __u64 began)
{
	struct unfinished_record *head = &s->head;

	walk_waiting_kernel(s, SCRATCH_SWEEP, task);
	if (has_user_stack(task))
		head->stack.status = begin_user_walk(s, task) ? CUT_32_BIT : WALK_NO_TABLE;
	if (!read_code_vma(s->mm, unwind_position(&head->state), &head->vma))
		head->vma = (struct vma){};
	stamp_unfinished(s, address_of(task));
	head->weight = head->code = 0;
	head->waiter = (struct waiter_id){ address_of(task), began };
	return !bpf_seq_write(out, head, sizeof(*head) + frames_size(s));
}

static __always_inline void sweep(struct sample *s, struct seq_file *out, struct task_struct *task)
{
	__u64 key = address_of(task), now = now_us();
	struct wait *wait = bpf_map_lookup_elem(&waits, &key), *copy = &s->wait;

	if (!wait && !(task->flags & (PF_KTHREAD | PF_EXITING)))
		wait = seed(s, task, now);
	if (!wait)
		return;
	*copy = *wait;
	if (!copy->since || copy->since > now || !describe(s, task))
		return;

	s->phase.word = phase.word; /* it cannot change: userspace is in this call */
	if (copy->claimed != copy->began && now - copy->began >= OLD_WAIT) {
		s->head.key.stack = ticket_for(key, copy);
		if (copy->stack <= STACK_LOST && !report_blocked(s, out, task, copy->began))
			return;
		wait->claimed = copy->claimed = copy->began;
	}
	if (__sync_val_compare_and_swap(&wait->since, copy->since, now) != copy->since)
		return;
	if (copy->woken)
		wait->throttled = throttled_by(copy, now);
	apply_claim(copy, key);
	s->head.key.stack = copy->stack;
	if (copy->stack)
		count_wait(SCRATCH_SWEEP, copy, now);
}
