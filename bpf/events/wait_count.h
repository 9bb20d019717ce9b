/*
 * Counts a wait: as blocked until it was woken, and from then on as throttled or queued. One that
 * is in progress at a sweep is counted in pieces, which userspace joins.
 */
#pragma once

#include "bpf/events/stack.h"
#include "bpf/events/wait_sampling.h"

/* Short waits are counted together, so these steps are all that is kept of their lengths. */
static __always_inline __u16 length_step(__u64 length)
{
	if (length < 1000)
		return length < 100 ? 0 : 100;
	if (length < 5000)
		return length < 2000 ? 1000 : 2000;
	return length < 10000 ? 5000 : 10000;
}

/* `before` is how long the same part had lasted by `start`, in earlier pieces. */
__noinline int count_part(__u32 scratch, __u32 reason, __u64 start, __u64 length, __u64 before)
{
	struct sample *s = sample_at(scratch);

	if (!s || !length)
		return 0;

	struct count_key *key = &s->head.key;
	bool is_piece = before || s->wait_goes_on;
	bool is_single = is_piece || length >= SINGLE_WAIT;

	if (!is_piece && length < config.min_wait)
		return 0;
	key->wait = reason;
	key->other = reason == WAIT_RUNQUEUE ? s->wait_ahead : 0;
	if (reason == WAIT_SLEEP || reason == WAIT_IO)
		key->other = s->wait.waker;
	if (config.times) {
		set_time(key, is_single ? start : start + length / 2, is_single ? 0 : WAIT_BUCKET);
		key->at_least =
			key->timing == TIMING_SINGLE ? SINGLE_WAIT : length_step(before + length);
	}
	s->head.weight = (length * s->wait_weight + WEIGHT_OF_ONE / 2) / WEIGHT_OF_ONE;
	s->value = (struct count_value){
		.count = s->head.weight,
		.time = length,
		.waits = before				   ? 0
			 : s->wait_weight == WEIGHT_OF_ONE ? 1
							   : s->wait.one_in,
		.longest = before + length,
	};

	struct sample_counters *counters = take(s, COUNT_WAITS);

	if (counters)
		settle(s, &counters->accounts[COUNT_WAITS],
		       key->stack == STACK_LOST ? LOSS_RING_FULL : add_count(scratch));
	return 0;
}

/* Counts the sample's copy of a wait, from its `since` on, under the sample's key. */
__noinline int count_wait(__u32 scratch, __u64 now, __u32 goes_on)
{
	struct sample *s = sample_at(scratch);

	if (!s || s->wait.since >= now)
		return 0;

	const struct wait *wait = &s->wait;
	__u64 woken = wait->woken > wait->since ? wait->woken : wait->since;
	__u64 runnable = wait->woken && woken < now ? now - woken : 0;
	__s64 throttled = runnable ? (__s64)(throttled_by(wait, now) - wait->throttled) : 0;

	s->wait_goes_on = goes_on && !runnable;
	count_part(scratch, wait->reason, wait->since, now - wait->since - runnable,
		   wait->since - wait->began);

	/* Their order is not known. The longer one is taken to be first, and to be the one in
	 * pieces. */
	throttled = throttled < 0 ? 0 : throttled > (__s64)runnable ? (__s64)runnable : throttled;

	bool mostly_throttled = (__u64)throttled > runnable / 2;
	__u64 first = mostly_throttled ? (__u64)throttled : runnable - throttled;

	s->wait_goes_on = goes_on;
	count_part(scratch, mostly_throttled ? WAIT_THROTTLED : WAIT_RUNQUEUE, woken, first,
		   woken - wait->woken);
	s->wait_goes_on = false;
	count_part(scratch, mostly_throttled ? WAIT_RUNQUEUE : WAIT_THROTTLED, woken + first,
		   runnable - first, 0);
	return 0;
}

/* The stack that a wait is counted under, or 0 if it has none yet. */
static __always_inline __u64 stack_of(const struct wait *wait, __u64 task)
{
	bool is_claimed = wait->claimed == wait->began;

	return needs_stack(wait) && is_claimed ? ticket_for(task, wait) : wait->stack;
}

static __always_inline void walk_waiting_kernel(struct sample *s, __u32 scratch,
						struct task_struct *task)
{
	begin_stack(s);
	add_kernel_frames(scratch,
			  bpf_get_task_stack(task, s->kernel_addresses, KERNEL_STACK_SIZE, 0));
}
