/*
 * Who waits for this CPU. Looking down its run queue at each tick of the timer measures that with
 * no cost at a context switch. The walk holds no lock: it stops at a task of another queue.
 */
#pragma once

#include "count.bpf.h"
#include "identify.bpf.h"

#define MAX_QUEUED 1024
/* In a longer queue only every Nth task is identified, and counts N times. */
#define QUEUED_IDENTIFIED 8

struct queue_walk {
	struct rq *rq;
	struct list_head *head, *node;
	__u32 stride, first;
};

__noinline int count_queued(__u64 address, __u32 weight)
{
	struct sample *s = current_sample();

	if (!s || !waits_for_cpu((void *)address) ||
	    !identify(address, &s->head.identity, &s->head.key.pid))
		return 0;

	struct tally *tally = tally_for(s);

	if (tally)
		__sync_fetch_and_add(&tally->queued, weight);
	return 0;
}

static long visit_queued(__u32 index, struct queue_walk *walk)
{
	struct list_head *node = walk->node = (void *)kernel_word(walk->node);
	struct task_struct *task =
		(void *)node - bpf_core_field_offset(struct task_struct, se.group_node);

	if (node == walk->head || BPF_CORE_READ(task, se.cfs_rq, rq) != walk->rq)
		return 1;
	if (index % walk->stride == walk->first && (__u64)task != bpf_get_current_task())
		count_queued((__u64)task, walk->stride);
	return 0;
}

static __always_inline void count_run_queue(struct sample *s, struct task_struct *task)
{
	if (!has_run_queues() || !task->pid || task->se.cfs_rq->rq->nr_running < 2)
		return;

	struct queue_walk walk = { .rq = BPF_CORE_READ(task, se.cfs_rq, rq) };

	walk.head = walk.node = (void *)walk.rq + bpf_core_field_offset(struct rq, cfs_tasks);
	walk.stride = 1 + task->se.cfs_rq->rq->nr_running / QUEUED_IDENTIFIED;
	walk.first = bpf_get_prandom_u32() % walk.stride;
	advance_sequence(s);
	bpf_loop(MAX_QUEUED, visit_queued, &walk, 0);
	advance_sequence(s);
}
