/*
 * The scratch space of a sample, and the maps that the sampler shares with runtimes' programs.
 * Userspace sets the sizes left at 1.
 *
 * Global functions are verified once and not at each call, but older kernels let them take no
 * pointer. So they are given the index of their scratch space, or always use the current one.
 *
 * There is no LRU map, since its lock is not safe in an NMI. Userspace empties the maps that are
 * caches at each epoch instead, and one being full only costs time.
 */
#pragma once

#include "bpf/compat/kernel.h"

#define RECENT_VMAS 8
#define WINDOW_WORDS 128
#define QUEUED_REMEMBERED 64

/* The kernel offers the helpers used here only to programs with a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A search for a runtime among the mappings of a process. */
struct runtime_search {
	__u64 address;
	__u32 style, is_found;
};

/* A walk through the lists of tasks that wait for this CPU. */
struct queue_walk {
	__u64 rq, head, node;
	__u32 node_offset; /* in a task */
	__u32 list, lists; /* the next one, and how many there are */
	__u32 stride, to_skip;
};

/* A sample in the making. The BPF stack is far too small for it. */
struct sample {
	struct deferred_record head; /* ends in the stack_record that `frames` belong to */
	struct frame frames[FRAME_SLOTS];
	__u64 kernel_addresses[MAX_KERNEL_FRAMES + 1];
	struct sample_counters new_counters;
	struct vma recent[RECENT_VMAS];
	struct vma found_vma;
	struct vma runtime_vma; /* of the runtime whose program is being called */
	struct wait wait;
	__u64 wait_weight; /* of that copy, in units of WEIGHT_OF_ONE */
	__u64 wait_ahead;  /* the other_record of who had its CPU */
	__u64 wait_goes_on;
	struct count_value value;
	struct list_walk list;
	struct runtime_search search;
	struct queue_walk queue;
	__u32 step; /* the last enum step_result of a runtime */
	__u32 with_lines;
	union phase phase;
	__u64 mm;
	__u64 window_at; /* the user memory in `window`; 0 for none */
	__u64 window[WINDOW_WORDS];
	__u32 recent_count;
	__u32 found_is_linked; /* found_vma is of a file that has a name */
	/* These outlive the sample. */
	struct rate_limit rate_limit;
	__u64 turned_down;
	struct queued_task {
		__u64 tag;
		__u64 context; /* 0 if it is not selected */
	} queued[QUEUED_REMEMBERED];
	__u64 recent_of; /* the address space, in the state that `recent` is true of */
	__u64 copy_second, copy_pages; /* pages of stack that this CPU copied in that second */
};

/* A sweep can be preempted, so it has a sample of its own. */
enum scratch {
	SCRATCH_CURRENT,
	SCRATCH_SWEEP,
};

#define DEFINE_MAP(name, map_type, key_type, value_type, entries, flags)                           \
	struct {                                                                                   \
		__uint(type, map_type);                                                            \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

DEFINE_MAP(samples, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct sample, 1, 0);
DEFINE_MAP(code_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct code_record, 1, 0);
DEFINE_MAP(runtime_files, BPF_MAP_TYPE_HASH, __u64, struct runtime_file, 256, 0); /* by file */
/* Addresses that save a search. Whatever is read through one is checked. */
DEFINE_MAP(hints, BPF_MAP_TYPE_HASH, __u64, __u64, 1, 0);
DEFINE_MAP(sent, BPF_MAP_TYPE_HASH, __u64, __u32, 1, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

#define sample_at(scratch) ((struct sample *)array_at(&samples, scratch))
#define current_sample() sample_at(SCRATCH_CURRENT)
#define sample_of(w) ((struct sample *)((void *)(w)-offsetof(struct sample, head.walk)))
