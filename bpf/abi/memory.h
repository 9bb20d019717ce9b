/* Sampled pages, and what the kernel does when memory runs short. */
#pragma once

#include "bpf/abi/counts.h"

/*
 * One page in each block of this many can be sampled. Its address alone says which, so the rest
 * cost nearly nothing as they are allocated and freed.
 */
#define PAGE_BLOCK 8

enum page_change {
	PAGE_TAKEN,
	PAGE_TAKEN_BY_KERNEL, /* for its own use, and charged to the task */
	PAGE_FREED,
	PAGE_MOVED, /* its contents are now in a page that is not followed */
	PAGE_KEPT,  /* freed by the exit of config.kept_pid */
};

/* In a ring of their own, which always has room for each sampled page to be freed. */
struct page_event {
	__u64 time;
	__u64 site;  /* the id of an other_record: who first touched the pages */
	__u32 pages; /* that it stands for */
	__u32 change;
};

#define PAGE_EVENT_SIZE (sizeof(struct page_event) + 8) /* with the ring's header */

/* By the number of its struct page. */
struct sampled_page {
	__u64 site;
	__u32 pages;
	__u32 share;
};

/* Cgroups are hashed to these. One more, after them, is the sum of all. */
#define PAGE_SHARES 1024

struct page_share {
	__s64 entries;	  /* in the map of sampled pages */
	__u64 paid_until; /* when the time that its walks took will have been earned back */
	__u64 unused[6];  /* a cache line each */
};

/* A process was killed for memory. Sizes are in pages. */
struct kill_record {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u64 usage;		  /* of its own memory cgroup */
	__u64 anon, shared;	  /* that it had mapped */
	__u64 limit_cgroup;	  /* the id of the one with least room, or 0 if none has a limit */
	__u64 limit, limit_usage; /* of that */
	char process[COMM_SIZE];
	struct task_context context;
};

/* By the context's id. */
struct reclaim {
	__u64 time;
	struct task_context context;
};
