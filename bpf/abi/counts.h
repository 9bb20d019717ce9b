/* What the sampler counts, and how userspace takes the counts without stopping it. */
#pragma once

#include "bpf/abi/task.h"

#define COMM_SIZE 16

/* What a count is of. */
enum measure {
	MEASURE_TIMER,	 /* ticks */
	MEASURE_EVENTS,	 /* software events, each of which runs the sampler */
	MEASURE_COUNTER, /* hardware events, a period of which runs it */
	MEASURE_WAITS,	 /* microseconds off the CPU */
};

enum wait_reason {
	WAIT_NONE,
	WAIT_SLEEP,
	WAIT_IO,
	WAIT_RUNQUEUE,
	WAIT_THROTTLED,
	WAIT_REASONS,
};

struct count_key {
	__u64 context, stack;
	char process[COMM_SIZE], thread[COMM_SIZE];
	__u32 pid;  /* in ctrprof's PID namespace; 0 outside it */
	__u32 wait; /* an enum wait_reason */
};

enum loss {
	LOSS_COUNTS_FULL,
	LOSS_RING_FULL,
	LOSS_THREADS_FULL,
	LOSSES,
};

/* For each task context, taken = counted + deferred + lost. */
struct sample_counters {
	__u64 taken;
	__u64 lost[LOSSES];
	__u64 queued;	/* the ticks that found a task waiting for the CPU */
	__u64 unlisted; /* the samples of tasks that `queued` cannot find */
	struct task_context context;
};

/* One word, so that a program sees all parts change together. */
union phase {
	struct {
		__u32 generation; /* its low bit picks the counts in use */
		__u32 epoch : 31; /* a stack is sent once in each */
		__u32 page : 1;	  /* picks the sample counters: the low bit of the interval's number
				   */
	};
	__u64 word;
};

struct cpu_state {
	__u64 sequence;	    /* odd while the sampler runs on this CPU */
	__u64 overflow;	    /* samples lost because their context found no room for counters */
	__u64 hotplug_time; /* when it first went offline or came online since userspace cleared
			       this */
	__u64 unused[5];    /* a cache line each */
};

/* How much of the shared resources one set of cgroups is using. */
struct share_use {
	__s64 waits;		       /* entries in the map of waits */
	__u32 copy_second, copy_pages; /* pages of stack copied in that second */
};
