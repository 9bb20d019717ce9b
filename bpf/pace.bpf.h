/*
 * Thins out what happens too often to unwind each time. An event is picked at odds of one in N, and
 * then counts N times. N depends only on what came before it, so the sums are unbiased.
 */
#pragma once

#include "maps.bpf.h"

/* The odds at which about `limit` events a second are picked. `now` is in microseconds. */
static __always_inline __u32 pace_odds(struct pace *pace, __u64 now, __u32 limit)
{
	__u32 second = now >> 20;

	if (pace->second != second) {
		pace->last = pace->second + 1 == second ? pace->seen : 0;
		pace->seen = 0;
		pace->second = second;
	}
	return 1 + (pace->seen > pace->last ? pace->seen : pace->last) / limit;
}

static __always_inline bool pace_pick(struct pace *pace, __u32 odds)
{
	pace->seen++;
	return odds == 1 || bpf_get_prandom_u32() % odds == 0;
}

static __always_inline __u64 now_us(void)
{
	return bpf_ktime_get_ns() / 1000;
}
