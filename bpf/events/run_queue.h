/*
 * Who waits for this CPU. Looking down its run queue at each tick of the timer measures that with
 * no cost at a context switch. The walk holds no lock: it stops at a task of another queue.
 */
#pragma once

#include "bpf/events/count.h"
#include "bpf/events/select.h"

#define MAX_QUEUED 1024
/* In a longer queue only every Nth task is identified, and counts N times. */
#define QUEUED_IDENTIFIED 8

struct queue_walk {
	struct rq *rq;
	struct list_head *head, *node;
	__u32 stride, first;
};

/* Tasks take turns on a CPU, so the same unselected ones are met at every tick of a phase. */
static __always_inline bool identify_queued(struct sample *s, __u64 address)
{
	__u64 cgroups = (__u64)BPF_CORE_READ((struct task_struct *)address, cgroups);
	__u64 tag = id_mix(id_mix(id_mix(0, phase.word), address), cgroups);
	__u64 *known = &s->queued_unselected[tag % QUEUED_REMEMBERED];

	if (*known == tag)
		return false;
	if (identify(SCRATCH_CURRENT, address))
		return true;
	if (!config.by_ns && !config.by_pid) /* the tag says nothing of those */
		*known = tag;
	return false;
}

__noinline int count_queued(__u64 address, __u32 weight)
{
	struct sample *s = current_sample();

	if (!s || !identify_queued(s, address) || !waits_for_cpu((void *)address))
		return 0;
	advance_sequence(s);

	struct sample_counters *counters = counters_for(s);

	if (counters)
		__sync_fetch_and_add(&counters->queued, weight);
	advance_sequence(s);
	return 0;
}

static long visit_queued(__u32 index, struct queue_walk *walk)
{
	struct list_head *node = walk->node = (void *)kernel_word(walk->node);
	struct task_struct *task =
		(void *)node - bpf_core_field_offset(struct task_struct, se.group_node);

	if ((__u64)task == bpf_get_current_task())
		return 0;
	if (node == walk->head || BPF_CORE_READ(task, se.cfs_rq, rq) != walk->rq)
		return 1;
	if (index % walk->stride == walk->first)
		count_queued((__u64)task, walk->stride);
	return 0;
}

static __always_inline void count_run_queue(struct task_struct *task)
{
	if (!has_run_queues() || !task->pid || task->se.cfs_rq->rq->nr_running < 2)
		return;

	struct queue_walk walk = { .rq = (void *)address_of(task->se.cfs_rq->rq) };

	walk.head = walk.node = (void *)walk.rq + bpf_core_field_offset(struct rq, cfs_tasks);
	walk.stride = 1 + task->se.cfs_rq->rq->nr_running / QUEUED_IDENTIFIED;
	walk.first = walk.stride > 1 ? bpf_get_prandom_u32() % walk.stride : 0;
	repeat(MAX_QUEUED, visit_queued, &walk);
}
