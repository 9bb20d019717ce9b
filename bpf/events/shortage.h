/* What happens when memory runs short: the time that tasks spend in reclaim, and OOM kills. */
#pragma once

#include "bpf/compat/atomic.h"
#include "bpf/compat/memory.h"
#include "bpf/events/select.h"
#include "bpf/unwind/ring.h"

#define SLOT_OF_MEMORY 3
#define NO_LIMIT (1ULL << 40) /* in pages: the kernel's own value for that is larger */

/* Samples may interrupt these programs, so they leave the scratch space alone. */

DEFINE_MAP(reclaim_starts, BPF_MAP_TYPE_HASH, __u64, __u64, 1, 0); /* by task */
DEFINE_MAP(reclaims, BPF_MAP_TYPE_HASH, __u64, struct reclaim, 1, 0);

/* These two are also attached where the whole machine is short of memory. */
SEC("raw_tp/mm_vmscan_memcg_reclaim_begin")
int on_reclaim(void *context)
{
	__u64 task = bpf_get_current_task(), now = bpf_ktime_get_ns();

	if (cgroups_are_selected(task, cgroup_key_at(task)))
		bpf_map_update_elem(&reclaim_starts, &task, &now, BPF_ANY);
	return 0;
}

SEC("raw_tp/mm_vmscan_memcg_reclaim_end")
int on_reclaimed(void *context)
{
	__u64 task = bpf_get_current_task(), *start = bpf_map_lookup_elem(&reclaim_starts, &task);
	struct reclaim zero = {}, *sum;
	__u32 pid;

	if (!start)
		return 0;

	__u64 time = bpf_ktime_get_ns() - *start;

	bpf_map_delete_elem(&reclaim_starts, &task);
	if (identify_task(false, (void *)task, task, &zero.context, &pid, false) &&
	    (sum = lookup_or_add(&reclaims, &zero.context.id, &zero)))
		atomic_add(&sum->time, time);
	return 0;
}

/* The last SIGKILL that the kernel itself sent on this CPU. */
struct last_kill {
	__u64 sender, target;
	__u64 pid;
	struct kill_record record; /* too large for the stack */
};

DEFINE_MAP(last_kills, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct last_kill, 1, 0);

/* The arguments are the signal, its information and the task. */
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *target = (void *)context->args[2];
	struct last_kill *last;

	if (context->args[0] != SIGKILL || context->args[1] != SEND_SIG_PRIV ||
	    !(last = array_at(&last_kills, 0)))
		return 0;
	last->sender = bpf_get_current_task();
	last->target = (__u64)target;
	last->pid = BPF_CORE_READ(target, pid);
	return 0;
}

/* Keeps the limit in the record if it has less room than the one that is there. */
__noinline int consider_limit(__u64 address, __u64 cgroup)
{
	struct page_counter *counter = (void *)address;
	struct last_kill *last = array_at(&last_kills, 0);
	__u64 limit = BPF_CORE_READ(counter, max), usage = BPF_CORE_READ(counter, usage.counter);

	if (!last || limit >= NO_LIMIT)
		return 0;

	struct kill_record *record = &last->record;

	if (!record->limit_cgroup ||
	    (__s64)(limit - usage) < (__s64)(record->limit - record->limit_usage)) {
		record->limit_cgroup = cgroup;
		record->limit = limit;
		record->limit_usage = usage;
	}
	return 0;
}

/* Returns the parent. Only v1 has a limit on memory and swap together. */
__noinline __u64 consider_cgroup(__u64 address)
{
	struct mem_cgroup *memory = (void *)address;
	__u64 id = BPF_CORE_READ(memory, css.cgroup, kn, id);

	consider_limit(address + bpf_core_field_offset(memory->memory), id);
	if (bpf_core_field_exists(memory->memsw) && config.hierarchy_ids[SLOT_OF_MEMORY])
		consider_limit(address + bpf_core_field_offset(memory->memsw), id);
	return (__u64)BPF_CORE_READ(memory, css.parent);
}

static __always_inline void read_limits(struct kill_record *record, struct task_struct *task)
{
	struct mem_cgroup *memory = memory_cgroup_of(task);
	__u64 level = (__u64)memory;

	record->usage = record->limit_cgroup = 0;
	if (!bpf_core_type_exists(struct page_counter) || !bpf_core_field_exists(memory->memory))
		return;
	record->usage = BPF_CORE_READ(memory, memory.usage.counter);
#pragma nounroll
	for (int depth = 0; level && depth < MAX_CGROUP_DEPTH; depth++)
		level = consider_cgroup(level);
}

/*
 * The OOM killer sends its signal and marks its victim under one lock, which also keeps the victim
 * from freeing anything yet. It marks tasks that are exiting anyway too, and sends them nothing.
 * The argument is the victim, or before 6.9 its pid.
 */
SEC("raw_tp/mark_victim")
int on_victim(struct bpf_raw_tracepoint_args *context)
{
	struct last_kill *last = array_at(&last_kills, 0);

	if (!last || last->sender != bpf_get_current_task() ||
	    (context->args[0] != last->target && context->args[0] != last->pid))
		return 0;

	struct kill_record *record = &last->record;
	struct task_struct *victim = (void *)last->target;

	last->sender = 0;
	if (!identify_task(false, victim, last->target, &record->context, &record->pid, false))
		return 0;
	record->type = RECORD_KILL;
	record->anon = mapped_pages(BPF_CORE_READ(victim, mm), MM_ANONPAGES);
	record->shared = mapped_pages(BPF_CORE_READ(victim, mm), MM_SHMEMPAGES);
	read_comm(record->process, BPF_CORE_READ(victim, group_leader));
	read_limits(record, victim);
	record->time = bpf_ktime_get_ns();
	bpf_ringbuf_output(&ring, record, sizeof(*record), BPF_RB_FORCE_WAKEUP);
	return 0;
}
