/* The program on perf events: it selects, unwinds and counts. */
#pragma once

#include "bpf/events/rate_limit.h"
#include "bpf/events/run_queue.h"
#include "bpf/events/stack.h"
#include "bpf/events/wait_map.h"

/* How a perf_event program's context begins. */
struct sample_context {
	struct sample_regs regs;
	__u64 period;
};

static __always_inline bool select_sample(struct sample *s, struct sample_context *context)
{
	struct task_struct *task = current_task();

	if (follow(task, pid))
		return !is_turned_down(s, task) && describe_current(s);
	if (!config.idle || !on_interrupt_stack(task, context->regs.sp))
		return false;
	s->head.context = (struct task_context){ .id = CONTEXT_IDLE };
	s->head.key.pid = 0;
	name_task(s, task, bpf_get_current_task());
	return true;
}

/* 0 for an event that is not picked. */
static __always_inline __u64 weigh_sample(struct sample *s, struct sample_context *context)
{
	if (config.measure == MEASURE_COUNTER)
		return context->period;
	if (config.measure != MEASURE_EVENTS)
		return 1;

	__u32 one_in = rate_limit_one_in(&s->rate_limit, now_us(), config.rate_limit);

	return rate_limit_pick(&s->rate_limit, one_in) ? one_in : 0;
}

/*
 * Where waits are timed, the time that a thread ran between two ticks is known. A tick stands for
 * that, so that a thread's CPU time and waits add up to its life however few its ticks are.
 */
static __always_inline __u64 time_since_last_tick(void)
{
	__u64 task = bpf_get_current_task(), now = now_us();
	struct wait *wait = bpf_map_lookup_elem(&waits, &task);

	if (!wait)
		return config.period;

	__u64 last = wait->cpu_mark;

	wait->cpu_mark = now;
	return last && last < now ? now - last : config.period;
}

/* The programs on the scheduler's tracepoints use the same scratch space, with interrupts off. */
static __always_inline void complete_key(struct sample *s)
{
	if (config.waits) {
		s->head.key.other = s->head.key.wait = s->head.key.at_least = 0;
		s->head.key.timing = s->head.key.time = 0;
		s->head.waiter.task = 0;
		s->head.cpu_time = time_since_last_tick();
	}
	if (config.times)
		set_time(&s->head.key, now_us(), EVENT_BUCKET);
	s->value = (struct count_value){ .count = s->head.weight, .time = s->head.cpu_time };
}

SEC("perf_event")
int on_sample(struct sample_context *context)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;
	if (config.queues)
		count_run_queue(s, current_task());
	if (!select_sample(s, context) || !(s->head.weight = weigh_sample(s, context)))
		return 0;
	advance_sequence(s);

	struct sample_counters *counters = take(s, COUNT_EVENTS);

	if (counters) {
		if (config.queues && !waits_in_run_list(current_task()))
			atomic_add(&counters->unlisted, 1);
		complete_key(s);
		begin_stack(s);
		if (!regs_are_of_user(&context->regs))
			walk_kernel(s, context);

		enum sent outcome = walk_and_send(context, &unwinders);

		if (outcome != SENT_DEFERRED)
			settle(s, &counters->accounts[COUNT_EVENTS],
			       outcome ? add_count(SCRATCH_CURRENT) : LOSS_RING_FULL);
	}
	advance_sequence(s);
	return 0;
}
