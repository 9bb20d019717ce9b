/* The map of waits, which has an entry for each selected thread, and how one wait is timed. */
#pragma once

#include "bpf/compat/atomic.h"
#include "bpf/compat/sched.h"
#include "bpf/events/maps.h"

volatile __u32 stopped; /* waits are no longer counted */
__s64 waits_used;

DEFINE_MAP(waits, BPF_MAP_TYPE_HASH, __u64, struct wait, 1, 0);

#define STACK_LOST 1

/* The id of a stack that userspace will walk. */
static __always_inline __u64 ticket_for(__u64 task, const struct wait *wait)
{
	return id_mix(id_mix(0, task), wait->began);
}

/* Whether unwinding it from outside would give a better stack than it has. */
static __always_inline bool needs_stack(const struct wait *wait)
{
	return wait->stack <= STACK_LOST || wait->lacks_copy;
}

/* The time that the wait's queue has been throttled in all. */
static __always_inline __u64 throttled_by(const struct wait *wait, __u64 now)
{
	return time_throttled(false, (void *)wait->queue, now * 1000 + wait->clock_offset) / 1000;
}

static __always_inline void become_runnable(struct wait *wait, struct task_struct *task, __u64 now)
{
	bool typed = kernel_has(FEATURE_TYPED_TASK);
	struct cfs_rq *queue = fair_queue_of(typed, task);

	wait->queue = wait->throttled = 0;
	if (queue) {
		__u64 clock = throttle_clock(typed, queue);

		wait->queue = (__u64)queue;
		wait->clock_offset = clock - now * 1000;
		wait->throttled = time_throttled(typed, queue, clock) / 1000;
	}
	wait->cpu = queued_on_cpu(task);
	wait->woken = now;
}

static __always_inline void begin_wait(struct wait *wait, struct task_struct *task, bool runnable,
				       enum wait_origin origin, __u64 now)
{
	wait->began = wait->since = now;
	wait->woken = wait->stack = wait->waker = 0;
	wait->cpu_time = cpu_time_of(task);
	wait->one_in = 1;
	wait->lacks_copy = false;
	wait->origin = origin;
	wait->reason = is_in_io_wait(task) ? WAIT_IO : WAIT_SLEEP;
	if (runnable)
		become_runnable(wait, task, now);
}

/* Whether cgroups that hold this many entries have used up their share of the map of waits. */
static __always_inline bool exceeds_share(__s64 held)
{
	return held >= WAITS_FOR_EACH_FREE * ((__s64)config.max_waits - waits_used);
}

/* For a task that is in the sample's context. NULL if there is no room for it. */
static __always_inline struct wait *add_wait(struct sample *s, __u64 task)
{
	static const struct wait none = {};
	struct share_use *share = share_of(s->head.context.cgroup_key);

	if (exceeds_share(share ? share->waits : 0))
		return NULL;

	bool is_new = !bpf_map_update_elem(&waits, &task, &none, BPF_NOEXIST);
	struct wait *wait = bpf_map_lookup_elem(&waits, &task);

	if (is_new && wait) {
		wait->cgroup_key = share ? s->head.context.cgroup_key : 0;
		wait->watch_slot = id_mix(0, task);
		atomic_add(&waits_used, 1);
		if (share)
			atomic_add(&share->waits, 1);
	}
	return wait;
}

__noinline int remove_wait(__u64 address, __u64 cgroup_key)
{
	__u64 task = address, key = cgroup_key;
	struct share_use *share = bpf_map_lookup_elem(&shares, &key);

	if (bpf_map_delete_elem(&waits, &task))
		return 0;
	atomic_add(&waits_used, -1);
	if (share)
		atomic_add(&share->waits, -1);
	return 0;
}
