/* Time off the CPU. */
#pragma once

#include "bpf/abi/id.h"

/* How often something happened in this second and the last. */
struct rate_limit {
	__u32 second, seen, last;
};

#define WAIT_RATE_LIMITS 8

/* A thread's current or last wait, by the address of its task. Times are in microseconds. */
struct wait {
	__u64 began;
	__u64 since;		       /* the time before this is counted; 0 while it runs */
	__u64 woken;		       /* 0 while it is blocked */
	__u64 claimed;		       /* equal to `began` once a sweep has found it old */
	__u64 stack;		       /* 0 if it was not unwound */
	__u64 queue;		       /* the cfs_rq that it was woken on... */
	__u64 clock_offset, throttled; /* ...that queue's clock less ours, and its time throttled */
	__u64 cgroup_key;	       /* whose share this entry counts toward */
	__u32 one_in;		       /* it was unwound with a probability of one in this many */
	__u32 reason;		       /* for being blocked */
	struct rate_limit rate_limits[WAIT_RATE_LIMITS];
};

struct waiter_id {
	__u64 task, began;
};

/*
 * A set of cgroups may hold this many entries in the map of waits for each one that is free. So
 * one alone gets nearly all of the map, and as others come, the heaviest users give way.
 */
#define WAITS_FOR_EACH_FREE 8
