/* Run queues, and throttling. */
#pragma once

#include "bpf/compat/task.h"

/* Without group scheduling, a task does not point to its queue. */
static __always_inline bool has_run_queues(void)
{
	return bpf_core_field_exists(struct sched_entity, cfs_rq);
}

/* The queue that a CPU limit would throttle it on. NULL for a real-time or deadline task. */
static __always_inline struct cfs_rq *fair_queue_of(bool typed, struct task_struct *task)
{
	if (!has_run_queues() || field_of(typed, task, prio) < MAX_RT_PRIO)
		return NULL;
	return field_of(typed, task, se.cfs_rq);
}

/* In microseconds. It is up to date only for a task that is off its CPU, or leaving it. */
static __always_inline __u64 cpu_time_of(struct task_struct *task)
{
	return follow(task, se.sum_exec_runtime) / 1000;
}

/* The CPU whose queue it is on. A kernel for one CPU does not keep that. */
static __always_inline __u32 queued_on_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->wake_cpu) ? follow(task, wake_cpu) : 0;
}

/* A CPU keeps its runnable tasks in lists: one for each class, or for each real-time priority. */
enum {
	RUN_LIST_FAIR,
	RUN_LIST_EXT,
	RUN_LIST_REAL_TIME,
};

/* With real-time group scheduling, those lists hold groups, which have lists of their own. */
static __always_inline bool has_real_time_lists(void)
{
	return !bpf_core_field_exists(struct sched_rt_entity, my_q);
}

/* How many of its lists may have tasks. */
static __always_inline __u32 run_list_count(struct rq *rq)
{
	if (has_real_time_lists() && BPF_CORE_READ(rq, rt.rt_nr_running))
		return RUN_LIST_REAL_TIME + MAX_RT_PRIO;
	return bpf_core_field_exists(rq->scx.runnable_list) ? RUN_LIST_EXT + 1 : RUN_LIST_FAIR + 1;
}

/* Returns the address of a list's head, or 0; and where its node lies in a task. */
static __always_inline __u64 run_list_at(struct rq *rq, __u32 list, __u32 *node_offset)
{
	if (list == RUN_LIST_FAIR) {
		*node_offset = bpf_core_field_offset(struct task_struct, se.group_node);
		return (__u64)rq + bpf_core_field_offset(rq->cfs_tasks);
	}
	if (list >= RUN_LIST_REAL_TIME) {
		*node_offset = bpf_core_field_offset(struct task_struct, rt.run_list);
		return (__u64)rq + bpf_core_field_offset(rq->rt.active.queue) +
		       (__u64)(list - RUN_LIST_REAL_TIME) * bpf_core_type_size(struct list_head);
	}
	if (!bpf_core_field_exists(rq->scx.runnable_list))
		return 0;
	*node_offset = bpf_core_field_offset(struct task_struct, scx.runnable_node);
	return (__u64)rq + bpf_core_field_offset(rq->scx.runnable_list);
}

/* Whether it is in one of those lists while it waits. A deadline task's priority is negative. */
static __always_inline bool waits_in_run_list(struct task_struct *task)
{
	return follow(task, prio) >= (has_real_time_lists() ? 0 : MAX_RT_PRIO);
}

static __always_inline bool is_throttled(bool typed, struct cfs_rq *queue)
{
	return bpf_core_field_exists(queue->throttle_count) &&
	       field_of(typed, queue, throttle_count);
}

/* For a task on a run queue. From 6.12, one that sleeps may stay there for a while. */
static __always_inline bool waits_for_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->se.sched_delayed) && BPF_CORE_READ(task, se.sched_delayed))
		return false;
	return !is_throttled(false, fair_queue_of(false, task));
}

/* The clock of time_throttled(), as of the queue's last update. */
static __always_inline __u64 throttle_clock(bool typed, struct cfs_rq *queue)
{
	if (!bpf_core_field_exists(queue->throttle_count))
		return 0;

	struct rq *rq = field_of(typed, queue, rq);

	if (bpf_core_field_exists(queue->throttled_clock_self))
		return field_of(typed, rq, clock);
	if (!bpf_core_field_exists(queue->throttled_clock_pelt))
		return field_of(typed, rq, clock_task);
	return field_of(typed, rq, clock_pelt) - field_of(typed, rq, lost_idle_time);
}

/*
 * How long one cgroup's queue on one CPU has been throttled in all, by its own limit or one above.
 * Before 6.6 only the load tracker keeps that, whose clock runs slow on a busy, slowed-down CPU.
 */
static __always_inline __u64 time_throttled(bool typed, struct cfs_rq *queue, __u64 clock)
{
	struct cfs_rq___5_10 *oldest = (void *)queue;
	__u64 total = 0, since = 0;

	if (bpf_core_field_exists(queue->throttled_clock_self)) {
		total = field_of(typed, queue, throttled_clock_self_time);
		since = field_of(typed, queue, throttled_clock_self);
	} else if (bpf_core_field_exists(queue->throttled_clock_pelt_time)) {
		total = field_of(typed, queue, throttled_clock_pelt_time);
		since = is_throttled(typed, queue) ? field_of(typed, queue, throttled_clock_pelt)
						   : 0;
	} else if (bpf_core_field_exists(oldest->throttled_clock_task_time)) {
		total = field_of(typed, oldest, throttled_clock_task_time);
		since = is_throttled(typed, queue) ? field_of(typed, oldest, throttled_clock_task)
						   : 0;
	}
	return total + (since && (__s64)(clock - since) > 0 ? clock - since : 0);
}
