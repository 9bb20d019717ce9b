/* The maps and globals of selection and counting. Userspace sets the sizes left at 1. */
#pragma once

#include "bpf/unwind/tables.h"

volatile union phase phase;
volatile __u64 bucket_origin; /* where one begins, shortly before the last drain */
/* Only userspace uses these two. They are here to outlive a recorder's daemon. */
__u64 interval, overflow_stored[COUNT_KINDS];
__u32 knows_run_queues;

DEFINE_MAP(cpus, BPF_MAP_TYPE_ARRAY, __u32, struct cpu_state, 1, BPF_F_MMAPABLE);
/* No program uses this. It keeps each CPU's perf events open when a recorder's daemon is gone. */
DEFINE_MAP(held_events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 1, BPF_F_PRESERVE_ELEMS);
DEFINE_MAP(wanted, BPF_MAP_TYPE_HASH, struct wanted, __u32, 4096, 0);
DEFINE_MAP(verdicts, BPF_MAP_TYPE_HASH, __u64, __u32, 1, 0);	      /* by cgroup key */
DEFINE_MAP(shares, BPF_MAP_TYPE_HASH, __u64, struct share_use, 1, 0); /* by cgroup key */
DEFINE_MAP(counts_even, BPF_MAP_TYPE_HASH, struct count_key, struct count_value, 1, 0);
DEFINE_MAP(counts_odd, BPF_MAP_TYPE_HASH, struct count_key, struct count_value, 1, 0);
DEFINE_MAP(counters_even, BPF_MAP_TYPE_HASH, __u64, struct sample_counters, 1, 0);
DEFINE_MAP(counters_odd, BPF_MAP_TYPE_HASH, __u64, struct sample_counters, 1, 0);

/* The entry for `key`, made from `zero` if it is new. NULL if the map is full. */
static __always_inline void *lookup_or_add(void *map, const void *key, const void *zero)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, zero, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

static __always_inline struct share_use *share_of(__u64 cgroup_key)
{
	return lookup_or_add(&shares, &cgroup_key, &(struct share_use){});
}
