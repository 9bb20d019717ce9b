/*
 * Thins out what happens too often to unwind each time. An event is picked with a probability of
 * one in N, and then counts N times. N depends only on what came before, so sums are unbiased.
 */
#pragma once

#include "bpf/events/maps.h"

/* The N at which about `limit` events a second are picked. `now` is in microseconds. */
static __always_inline __u32 rate_limit_one_in(struct rate_limit *rate, __u64 now, __u32 limit)
{
	__u32 second = now >> 20;

	if (rate->second != second) {
		rate->last = rate->second + 1 == second ? rate->seen : 0;
		rate->seen = 0;
		rate->second = second;
	}
	return 1 + (rate->seen > rate->last ? rate->seen : rate->last) / limit;
}

static __always_inline bool rate_limit_pick(struct rate_limit *rate, __u32 one_in)
{
	rate->seen++;
	return one_in == 1 || bpf_get_prandom_u32() % one_in == 0;
}

static __always_inline __u64 now_us(void)
{
	return bpf_ktime_get_ns() / 1000;
}
