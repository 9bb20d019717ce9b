/*
 * The sampler's maps and globals. Userspace sets the sizes left at 1.
 *
 * There is no LRU map: its lock is not safe in an NMI. Userspace empties `sent`, `hints` and
 * `verdicts` at each epoch instead, and one being full only costs time.
 */
#pragma once

#include "kernel.bpf.h"

#define RECENT_VMAS 8
#define WINDOW_WORDS 128
#define CACHED_RULES 512
#define QUEUED_REMEMBERED 32

/* The kernel offers the helpers used here only to programs with a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct config config;

volatile union phase phase;
volatile __u64 table_version; /* changes when userspace forgets a file */
/* Only userspace uses these two. They are here to outlive a recorder's keeper. */
__u64 interval, untallied_stored;
volatile __u32 stopped; /* waits are no longer counted */
__u64 untimed_waits;	/* for want of room in `waits` */
volatile __u32 has_interpreters;
__u32 knows_run_queues;
struct file_probe file_probe;
char kernel_name[KERNEL_NAME_SIZE];

/* A sample in the making. The BPF stack is far too small for it. */
struct sample {
	struct unfinished_record head; /* ends in the stack_record that `frames` belong to */
	struct frame frames[FRAME_SLOTS];
	__u64 kernel_addresses[MAX_KERNEL_FRAMES + 1];
	struct tally new_tally;
	struct vma recent[RECENT_VMAS];
	struct rule rule;
	struct wait wait;
	struct interpreted_walk interpreted;
	struct vma interpreter_vma;
	__u64 interpreter_at; /* an address in an interpreter's code, if the walk met one */
	__u32 step, met_jit, leaf_only;
	union phase phase;
	__u64 mm;
	__u64 window_at; /* the user memory in `window`; 0 for none */
	__u64 window[WINDOW_WORDS];
	__u32 recent_count;
	/* These outlive the sample. */
	struct pace pace;
	__u64 turned_down, queued_unselected[QUEUED_REMEMBERED];
	__u64 recent_of; /* the address space, in the state that `recent` is true of */
	__u64 budget_second, budget_used; /* for first sights */
};

/* A sweep can be preempted, so it has a sample of its own. */
enum scratch {
	SCRATCH_CURRENT,
	SCRATCH_SWEEP,
};

struct cached_rule {
	__u64 tag;
	struct rule rule;
};

struct pool_page {
	__u32 words[POOL_PAGE_WORDS];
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
DEFINE_MAP(rule_cache, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cached_rule, CACHED_RULES, 0);
DEFINE_MAP(cgroup_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cgroup_record, 1, 0);
DEFINE_MAP(code_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct code_record, 1, 0);
DEFINE_MAP(cpus, BPF_MAP_TYPE_ARRAY, __u32, struct cpu_state, 1, BPF_F_MMAPABLE);

DEFINE_MAP(wanted, BPF_MAP_TYPE_HASH, struct wanted, __u32, 4096, 0);
DEFINE_MAP(verdicts, BPF_MAP_TYPE_HASH, __u64, __u32, 4096, 0); /* by place */

DEFINE_MAP(chunks, BPF_MAP_TYPE_HASH, struct chunk_key, struct chunk, 1, 0);
DEFINE_MAP(interpreters, BPF_MAP_TYPE_HASH, __u64, struct interpreter, 256, 0); /* by file */
DEFINE_MAP(hints, BPF_MAP_TYPE_HASH, __u64, __u64, 4096, 0);
DEFINE_MAP(pool, BPF_MAP_TYPE_ARRAY, __u32, struct pool_page, 1, BPF_F_MMAPABLE);

DEFINE_MAP(counts_even, BPF_MAP_TYPE_HASH, struct count_key, __u64, 1, 0);
DEFINE_MAP(counts_odd, BPF_MAP_TYPE_HASH, struct count_key, __u64, 1, 0);
DEFINE_MAP(tallies_even, BPF_MAP_TYPE_HASH, __u64, struct tally, 1, 0);
DEFINE_MAP(tallies_odd, BPF_MAP_TYPE_HASH, __u64, struct tally, 1, 0);
DEFINE_MAP(waits, BPF_MAP_TYPE_HASH, __u64, struct wait, 1, 0);
DEFINE_MAP(sent, BPF_MAP_TYPE_HASH, __u64, __u32, 1, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

#define current_sample() ((struct sample *)array_at(&samples, SCRATCH_CURRENT))
