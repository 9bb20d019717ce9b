/*
 * Time off the CPU. A thread's stack is walked as it leaves the CPU, and its time is counted when
 * it comes back: as blocked until it was woken, and from then on as throttled or queued.
 *
 * Every wait of a selected thread is timed, but frequent ones are unwound only at random. Before
 * each drain, userspace runs a sweep over all threads. That counts the waits in progress, and has
 * userspace unwind those that are old and have no stack: they were not picked, or began earlier.
 */
#pragma once

#include "bpf/compat/sched.h"
#include "bpf/events/rate_limit.h"
#include "bpf/events/stack.h"

volatile __u32 stopped;		 /* waits are no longer counted */
volatile __u64 since_last_sweep; /* in microseconds; userspace sets it before each */
__s64 waits_used;

DEFINE_MAP(waits, BPF_MAP_TYPE_HASH, __u64, struct wait, 1, 0);

/* In microseconds. A younger wait would be over before userspace could read its stack. */
#define OLD_WAIT 20000
/* A wait that would weigh more than this counts only as itself, with a stack or without. */
#define MAX_WEIGHED_WAIT 1000000
/* How many threads' worth of waits one CPU unwinds. */
#define THREADS_AT_FULL_RATE 4

#define STACK_LOST 1
/* Its first wait counts as itself, and has no user frames: it has not run yet. */
#define NEW_TASK 0

/* The id of a stack that userspace will walk. */
static __always_inline __u64 ticket_for(__u64 task, const struct wait *wait)
{
	return id_mix(id_mix(0, task), wait->began);
}

/* A thread that sleeps all the time in one call must not thin out its rare waits in another. */
static __always_inline struct rate_limit *rate_limit_of(struct wait *wait, struct task_struct *task)
{
	struct sample_regs *regs = task_user_regs(task);
	__u64 call =
		wait->woken ? 0 : 1 + id_mix(0, regs_system_call(regs)) % (WAIT_RATE_LIMITS - 1);

	asm volatile("" : "+r"(call));
	return &wait->rate_limits[call & (WAIT_RATE_LIMITS - 1)];
}

static __always_inline __u64 throttled_by(const struct wait *wait, __u64 now)
{
	return time_throttled((void *)wait->queue, now * 1000 + wait->clock_offset) / 1000;
}

static __always_inline void become_runnable(struct wait *wait, struct task_struct *task, __u64 now)
{
	struct cfs_rq *queue = fair_queue_of(task);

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

/* Whether cgroups that hold this many entries have used up their share of the map of waits. */
static __always_inline bool exceeds_share(__s64 held)
{
	return held >= WAITS_FOR_EACH_FREE * ((__s64)config.max_waits - waits_used);
}

/* For a task that is in the sample's context. NULL if there is no room for it. */
static __always_inline struct wait *add_wait(struct sample *s, __u64 task)
{
	static const struct wait none = {};
	struct share_use *share = share_of(s->head.context.cgroup_key);

	if (exceeds_share(share ? share->waits : 0))
		return NULL;

	bool is_new = !bpf_map_update_elem(&waits, &task, &none, BPF_NOEXIST);
	struct wait *wait = bpf_map_lookup_elem(&waits, &task);

	if (is_new && wait) {
		wait->cgroup_key = share ? s->head.context.cgroup_key : 0;
		atomic_add(&waits_used, 1);
		if (share)
			atomic_add(&share->waits, 1);
	}
	return wait;
}

__noinline int remove_wait(__u64 address, __u64 cgroup_key)
{
	__u64 task = address, key = cgroup_key;
	struct share_use *share = bpf_map_lookup_elem(&shares, &key);

	if (bpf_map_delete_elem(&waits, &task))
		return 0;
	atomic_add(&waits_used, -1);
	if (share)
		atomic_add(&share->waits, -1);
	return 0;
}

__noinline int count_part(__u32 scratch, __u32 reason, __u64 weight)
{
	struct sample *s = sample_at(scratch);

	if (!s || !weight)
		return 0;
	s->head.key.wait = reason;
	s->head.weight = weight;

	struct sample_counters *counters = take(s);

	if (counters)
		settle(s, counters,
		       s->head.key.stack == STACK_LOST ? LOSS_RING_FULL : add_count(scratch));
	return 0;
}

/* Counts the sample's copy of a wait, from its `since` on, under the sample's key. */
__noinline int count_wait(__u32 scratch, __u64 now)
{
	struct sample *s = sample_at(scratch);

	if (!s || s->wait.since >= now)
		return 0;

	const struct wait *wait = &s->wait;
	__u64 woken = wait->woken > wait->since ? wait->woken : wait->since;
	__u64 runnable = wait->woken && woken < now ? now - woken : 0;
	__s64 throttled = runnable ? (__s64)(throttled_by(wait, now) - wait->throttled) : 0;

	throttled = throttled < 0 ? 0 : throttled > (__s64)runnable ? (__s64)runnable : throttled;
	count_part(scratch, wait->reason, (now - wait->since - runnable) * wait->one_in);
	count_part(scratch, WAIT_THROTTLED, throttled * wait->one_in);
	count_part(scratch, WAIT_RUNQUEUE, (runnable - throttled) * wait->one_in);
	return 0;
}

/* A wait that a sweep found old is counted as itself, whatever its probability was. */
static __always_inline void apply_claim(struct wait *copy, __u64 task)
{
	if (copy->claimed != copy->began)
		return;
	copy->one_in = 1;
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
	__u64 since = exchange(&wait->since, 0);
	bool is_new = wait->one_in == NEW_TASK;
	bool as_itself = is_new || (now - since) * wait->one_in > MAX_WEIGHED_WAIT;

	if (!since || stopped || (!wait->stack && !as_itself && wait->claimed != wait->began) ||
	    !describe(s, SCRATCH_CURRENT, task))
		return;
	*copy = *wait;
	copy->since = since;
	apply_claim(copy, key);
	advance_sequence(s);
	if (as_itself)
		copy->one_in = 1;
	if (!copy->stack) {
		walk_waiting_kernel(s, SCRATCH_CURRENT, task);
		s->head.stack.status = is_new ? WALK_COMPLETE : TRUNCATED_UNSAMPLED;
		copy->stack = send_stack() ? s->head.key.stack : STACK_LOST;
	}
	s->head.key.stack = copy->stack;
	count_wait(SCRATCH_CURRENT, now);
	advance_sequence(s);
}

static __always_inline bool pick(struct sample *s, struct wait *wait, struct task_struct *task)
{
	struct rate_limit *own = rate_limit_of(wait, task);
	__u32 own_one_in = rate_limit_one_in(own, wait->began, config.rate_limit);
	__u32 cpu_one_in = rate_limit_one_in(&s->rate_limit, wait->began,
					     THREADS_AT_FULL_RATE * config.rate_limit);

	wait->one_in = own_one_in * cpu_one_in;
	return rate_limit_pick(own, own_one_in) && rate_limit_pick(&s->rate_limit, cpu_one_in);
}

static __always_inline void switch_out(struct sample *s, void *context, bool preempted, __u64 now)
{
	struct task_struct *task = current_task();
	__u64 key = bpf_get_current_task();

	if (stopped || (follow(task, flags) & PF_KTHREAD))
		return;

	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	if (!(task_state(task) & TASK_DEAD) && !wait && !is_turned_down(s, task) &&
	    identify(SCRATCH_CURRENT, key))
		wait = add_wait(s, key);
	if (!wait)
		return;
	begin_wait(wait, task, preempted || !task_state(task), now);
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
	wait->stack = walk_and_send(context) ? s->head.key.stack : STACK_LOST;
	advance_sequence(s);
}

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

	struct sample_counters *counters = take(s);

	if (counters)
		atomic_add(&counters->lost[LOSS_THREADS_FULL], s->head.weight);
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
	begin_wait(wait, task, !task_state(task), now);
	wait->began -= OLD_WAIT;
	wait->one_in = 1;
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

static __always_inline void sweep(struct sample *s, struct seq_file *out, struct task_struct *task)
{
	__u64 key = address_of(task), now = now_us();
	struct wait *wait = bpf_map_lookup_elem(&waits, &key), *copy = &s->wait;

	s->phase.word = phase.word; /* it cannot change: userspace is in this call */
	if (!wait && !(follow(task, flags) & (PF_KTHREAD | PF_EXITING)))
		wait = seed(s, task, now);
	if (!wait)
		return;
	*copy = *wait;
	/* Where compare_and_swap() is not atomic, `since` may have been left set by a race. */
	if (!kernel_has(FEATURE_ATOMICS) && is_on_cpu(task))
		return;
	if (!copy->since || copy->since > now || !describe(s, SCRATCH_SWEEP, task))
		return;
	if (copy->claimed != copy->began && now - copy->began >= OLD_WAIT) {
		s->head.key.stack = ticket_for(key, copy);
		if (copy->stack <= STACK_LOST && !report_blocked(s, out, task, copy->began))
			return;
		wait->claimed = copy->claimed = copy->began;
	}
	if (!compare_and_swap(&wait->since, copy->since, now))
		return;
	if (copy->woken)
		wait->throttled = throttled_by(copy, now);
	apply_claim(copy, key);
	s->head.key.stack = copy->stack;
	if (copy->stack)
		count_wait(SCRATCH_SWEEP, now);

	/* Others have come since these cgroups took their entries, so they give some back. */
	struct share_use *share = bpf_map_lookup_elem(&shares, &copy->cgroup_key);

	if (share && !copy->woken && exceeds_share(share->waits - WAITS_FOR_EACH_FREE - 1))
		remove_wait(key, copy->cgroup_key);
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

	if (wait) {
		begin_wait(wait, task, true, now_us());
		wait->one_in = NEW_TASK;
	}
	return 0;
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
