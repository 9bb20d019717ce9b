/*
 * Who waits for this CPU. Looking down its run queue at each tick of the timer measures that with
 * no cost at a context switch. The walk holds no lock: it stops at a task of another queue.
 */
#pragma once

#include "bpf/compat/sched.h"
#include "bpf/events/count.h"
#include "bpf/events/select.h"

#define MAX_QUEUED 1024
/* In a longer queue only every Nth task is identified, and counts N times. */
#define QUEUED_IDENTIFIED 8

/* NULL if the task is not selected. */
static __always_inline struct sample_counters *identify_queued(struct sample *s, __u64 address,
							       struct queued_task *known, __u64 tag)
{
	bool is_selected = identify(SCRATCH_CURRENT, address);

	known->tag = config.by_ns || config.by_pid ? 0 : tag; /* the tag says nothing of those */
	known->context = is_selected ? s->head.context.id : 0;
	return is_selected ? counters_for(s) : NULL;
}

/* Tasks take turns on a CPU, so the same ones are met at every tick. Each is identified once a
 * phase. */
__noinline int count_queued(__u64 address, __u32 weight)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	__u64 cgroups = (__u64)BPF_CORE_READ((struct task_struct *)address, cgroups);
	__u64 tag = id_mix(id_mix(id_mix(0, phase.word), address), cgroups);
	struct queued_task *known = &s->queued[tag % QUEUED_REMEMBERED];

	if ((known->tag == tag && !known->context) || !waits_for_cpu((void *)address))
		return 0;
	advance_sequence(s);

	struct sample_counters *counters =
		known->tag == tag ? find_counters(s, &known->context) : NULL;

	if (!counters)
		counters = identify_queued(s, address, known, tag);
	if (counters)
		atomic_add(&counters->queued, weight);
	advance_sequence(s);
	return 0;
}

static __always_inline bool begin_next_list(struct queue_walk *walk)
{
	if (walk->list == walk->lists)
		return false;
	walk->head = walk->node = run_list_at((void *)walk->rq, walk->list++, &walk->node_offset);
	return true;
}

__noinline int visit_queued(void)
{
	struct sample *s = current_sample();

	if (!s)
		return false;

	struct queue_walk *walk = &s->queue;
	__u64 node = kernel_word((void *)walk->node);
	struct task_struct *task = (void *)node - walk->node_offset;

	/* A node that was just taken off its list points to itself. */
	if (node == walk->head || node == walk->node ||
	    (__u64)BPF_CORE_READ(task, se.cfs_rq, rq) != walk->rq)
		return begin_next_list(walk);
	walk->node = node;
	if ((__u64)task != bpf_get_current_task() && !walk->to_skip--) {
		walk->to_skip = walk->stride - 1;
		count_queued((__u64)task, walk->stride);
	}
	return true;
}

DEFINE_LOOP(visit_queued)

static __always_inline void count_run_queue(struct sample *s, struct task_struct *task)
{
	if (!has_run_queues() || !follow(task, pid))
		return;

	struct cfs_rq *own = follow(task, se.cfs_rq);
	struct rq *rq = follow(own, rq);
	struct queue_walk *walk = &s->queue;
	__u32 running = follow(rq, nr_running);

	if (running < 2)
		return;
	*walk = (struct queue_walk){ .rq = address_of(rq),
				     .lists = run_list_count(rq),
				     .stride = 1 + running / QUEUED_IDENTIFIED };
	if (walk->stride > 1)
		walk->to_skip = bpf_get_prandom_u32() % walk->stride;
	repeat(MAX_QUEUED, visit_queued); /* its first step finds no list, and begins one */
}
