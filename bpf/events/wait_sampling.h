/*
 * Which waits are unwound, and what each then counts for. Every wait is timed, but frequent ones
 * are unwound only at random, as they begin. One that turns out to be long counts as itself whether
 * it was picked or not, and userspace unwinds it from outside while it lasts.
 */
#pragma once

#include "bpf/events/rate_limit.h"
#include "bpf/events/wait_map.h"

/* How many threads' worth of waits one CPU unwinds. */
#define THREADS_AT_FULL_RATE 4
/* In microseconds. A wait that would weigh more counts as itself too. */
#define MAX_WEIGHED_WAIT 1000000

#define WEIGHT_OF_ONE 256
/* Weights double when a thread is owed WEIGHT_OF_ONE << OWED_SHIFT microseconds. */
#define OWED_SHIFT 9

/*
 * When each blocked thread with no stack began to wait; or 0. Userspace looks here for those that
 * grow old, for as long as the flag keeps being set.
 */
__u32 unsampled_waits[WATCH_SLOTS];
volatile __u32 has_unsampled_waits;

static __always_inline void set_watch(const struct wait *wait, __u32 began)
{
	__u64 slot = wait->watch_slot;

	asm volatile("" : "+r"(slot));
	unsampled_waits[slot & (WATCH_SLOTS - 1)] = began;
}

static __always_inline void watch(const struct wait *wait)
{
	set_watch(wait, wait->began | 1);
	if (!has_unsampled_waits)
		has_unsampled_waits = true;
}

/* Site 0 is for preemptions. */
static __always_inline __u64 site_of(const struct wait *wait, struct task_struct *task)
{
	__u64 site = 0;

	if (!wait->woken)
		site = 1 + id_mix(0, regs_system_call(task_user_regs(task))) % (WAIT_SITES - 1);
	asm volatile("" : "+r"(site));
	return site & (WAIT_SITES - 1);
}

/* For a wait that has just begun: whether to unwind it. */
static __always_inline bool pick(struct sample *s, struct wait *wait, struct task_struct *task)
{
	__u64 site = site_of(wait, task);
	struct rate_limit *own = &wait->rate_limits[site];

	wait->site = site;
	if (wait->long_sites & 1 << site) /* this one is likely to be long too */
		return true;

	__u32 own_one_in = rate_limit_one_in(own, wait->began, config.rate_limit);
	__u32 cpu_one_in = rate_limit_one_in(&s->rate_limit, wait->began,
					     THREADS_AT_FULL_RATE * config.rate_limit);

	wait->one_in = own_one_in * cpu_one_in;
	if (rate_limit_pick(own, own_one_in) && rate_limit_pick(&s->rate_limit, cpu_one_in))
		return true;
	if (site)
		watch(wait);
	return false;
}

/* Apart from its origin this goes by its length, and not by its luck, so sums stay unbiased. */
static __always_inline bool counts_as_itself(const struct wait *wait, __u64 now)
{
	__u64 length = now - wait->began;

	return wait->one_in == 1 || length >= LONG_WAIT || length * wait->one_in > MAX_WEIGHED_WAIT;
}

/*
 * For a wait that has ended: its weight, or 0 if it does not count.
 *
 * By chance, the picked waits of a thread add up to more or less than all of them did. Later
 * weights make up for that. They are scaled by what came before alone, which favours no stack.
 */
static __always_inline __u64 weigh_wait(struct wait *wait, __u64 now)
{
	__u64 length = now - wait->began, site_bit = 1 << (wait->site & (WAIT_SITES - 1));

	wait->long_sites =
		length >= LONG_WAIT ? wait->long_sites | site_bit : wait->long_sites & ~site_bit;
	if (wait->lacks_copy || (!wait->stack && wait->one_in > 1))
		set_watch(wait, 0);
	if (counts_as_itself(wait, now))
		return WEIGHT_OF_ONE;

	__s64 scale = WEIGHT_OF_ONE + (wait->owed >> OWED_SHIFT);

	if (scale < WEIGHT_OF_ONE / 4)
		scale = WEIGHT_OF_ONE / 4;
	if (scale > WEIGHT_OF_ONE * 4)
		scale = WEIGHT_OF_ONE * 4;

	__u64 weight = wait->stack ? wait->one_in * scale : 0;

	wait->owed += (__s64)(length - length * weight / WEIGHT_OF_ONE);
	return weight;
}
