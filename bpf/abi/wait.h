/* Time off the CPU. Times are in microseconds. */
#pragma once

#include "bpf/abi/id.h"

/* A wait of this length is counted with its own start and end, and is worth unwinding from outside.
 */
#define SINGLE_WAIT 20000
/* A wait of this length is never sampled away. */
#define LONG_WAIT 50000

/* How often something happened in this second and the last. */
struct rate_limit {
	__u32 second, seen, last;
};

/* A thread's waits are told apart by their system call, so that frequent ones hide no others. */
#define WAIT_SITES 8

enum wait_origin {
	ORIGIN_SWITCH,
	ORIGIN_SWEEP, /* it began at an unknown time before `began` */
	ORIGIN_FORK,  /* a new task's first, which has no user frames */
};

/* A thread's current or last wait, by the address of its task. */
struct wait {
	__u64 began;
	__u64 since;		       /* the time before this is counted; 0 while it runs */
	__u64 cpu_time;		       /* the thread's, at `began` */
	__u64 woken;		       /* 0 while it is blocked */
	__u64 claimed;		       /* equal to `began` once userspace was asked for its stack */
	__u64 stack;		       /* 0 if it was not unwound */
	__u64 waker;		       /* the id of an other_record, or 0 */
	__u64 queue;		       /* the cfs_rq that it was woken on... */
	__u64 clock_offset, throttled; /* ...that queue's clock less ours, and its time throttled */
	__u32 cpu;		       /* of that queue */
	__u32 one_in;		       /* it was unwound with a probability of one in this many */
	__u8 reason;		       /* for being blocked */
	__u8 origin, site;
	__u8 lacks_copy; /* its stack is truncated only because the ring was crowded */
	/* These outlive the wait. */
	__u8 long_sites;  /* a bit for each site whose last wait was long */
	__u32 watch_slot; /* in `unsampled_waits` */
	__u64 cgroup_key; /* whose share this entry counts toward */
	__u64 cpu_mark;	  /* its last CPU sample's time, plus its waits since; 0 before the first */
	__s64 owed;	  /* the length of its thinned waits, less what was counted for them */
	struct rate_limit rate_limits[WAIT_SITES];
};

struct waiter_id {
	__u64 task, began;
};

/*
 * A set of cgroups may hold this many entries in the map of waits for each one that is free. So
 * one alone gets nearly all of the map, and as others come, the heaviest users give way.
 */
#define WAITS_FOR_EACH_FREE 8

/* For the blocked threads whose wait was not unwound. Threads may share a slot. */
#define WATCH_SLOTS 4096

enum sweep_kind {
	SWEEP_COUNT,  /* counts the long waits in progress */
	SWEEP_UNWIND, /* only reports the waits that lack a stack */
	SWEEP_LAST,   /* counts every wait as if it ended now */
};

#define TURNS 16

/* The last tasks that one CPU ran, in a ring. */
struct cpu_turns {
	__u64 count;
	struct cpu_turn {
		__u64 task, pid; /* the task may be gone when it is asked about; its pid tells */
		__u64 start;
	} turns[TURNS];
};
