/* What is fixed when the programs load. */
#pragma once

#include "bpf/abi/task.h"

struct config {
	__u32 pid_ns; /* the inode number of ctrprof's own; 0 for the initial one */
	__u32 hierarchy_ids[HIERARCHY_SLOTS]; /* for the v1 slots; 0 where there is none */
	__u32 copy_pages; /* of stack that deferred samples may take, for each CPU and second */
	__u32 max_waits;
	__u32 max_pages; /* 0 if pages are not sampled */
	__u32 kept_pid;	 /* what this process holds as it exits still counts */
	__u32 page_shift;
	__u32 measure;
	__u32 period;	  /* of the timer, in microseconds */
	__u64 min_wait;	  /* in microseconds */
	__u32 rate_limit; /* how many of a thread's waits or a CPU's events are unwound a second */
	bool has_v2, by_cgroup, by_pid, by_ns, threads, idle, queues, lines;
	bool waits, wakers;
	bool shortage; /* reclaim and OOM kills are reported */
	bool times;    /* counts are kept apart by their time */
};
