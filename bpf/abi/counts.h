/* What the sampler counts, and how userspace takes the counts without stopping it. */
#pragma once

#include "bpf/abi/task.h"

#define COMM_SIZE 16

/* What the program on perf events counts. */
enum measure {
	MEASURE_TIMER,	 /* ticks */
	MEASURE_EVENTS,	 /* software events, each of which runs the sampler */
	MEASURE_COUNTER, /* hardware events, a period of which runs it */
	MEASURE_NONE,	 /* there are no perf events */
};

/* What is accounted for apart. */
enum count_kind {
	COUNT_EVENTS,
	COUNT_WAITS, /* in microseconds */
	COUNT_KINDS,
};

enum wait_reason {
	WAIT_NONE,
	WAIT_SLEEP,
	WAIT_IO,
	WAIT_RUNQUEUE,
	WAIT_THROTTLED,
	WAIT_REASONS,
};

/* In microseconds. */
#define EVENT_BUCKET 10000
#define WAIT_BUCKET 20000
/* If counts are not drained for this long, the rest share one time, or they would fill the map. */
#define TIMED_WITHOUT_DRAIN 5000000

/* What the time in a key is. */
enum timing {
	TIMING_NONE,
	TIMING_BUCKET, /* the start of one */
	TIMING_SINGLE, /* the start of one wait, or of its next piece */
	TIMING_LATE,   /* the earliest that it can be */
};

struct count_key {
	__u64 context, stack;
	__u64 other; /* for a wait, the id of an other_record; or 0 */
	char process[COMM_SIZE], thread[COMM_SIZE];
	__u32 pid, tid; /* in ctrprof's PID namespace; 0 outside it */
	__u16 wait;	/* an enum wait_reason */
	__u16 at_least; /* microseconds that each of these waits lasted, in a few steps */
	__u32 timing;
	__u64 time; /* the kernel's, in microseconds */
};

struct count_value {
	__u64 count;
	/* In microseconds: the CPU time that these ticks stand for, or a single wait's piece. */
	__u64 time;
	__u64 waits;   /* how many began, weighted as `count` is */
	__u64 longest; /* with its earlier pieces */
};

enum loss {
	LOSS_COUNTS_FULL,
	LOSS_RING_FULL,
	LOSS_THREADS_FULL,
	LOSSES,
};

/* taken = counted + deferred + lost. */
struct account {
	__u64 taken;
	__u64 lost[LOSSES];
};

/* One task context's. */
struct sample_counters {
	struct account accounts[COUNT_KINDS];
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
	__u64 sequence;		     /* odd while the sampler runs on this CPU */
	__u64 overflow[COUNT_KINDS]; /* lost because their context found no room for counters */
	__u64 hotplug_time;  /* when it first went offline or came online since userspace cleared
				this */
	__u64 page_sequence; /* the same as `sequence`, for the program on allocations */
	__u64 unused[3];     /* a cache line each */
};

/* How much of the shared resources one set of cgroups is using. */
struct share_use {
	__s64 waits;		       /* entries in the map of waits */
	__u32 copy_second, copy_pages; /* pages of stack copied in that second */
};
