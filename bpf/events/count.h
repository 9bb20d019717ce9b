/* Counts a walked sample, and sends its frames through the ring buffer if they are new. */
#pragma once

#include "bpf/compat/atomic.h"
#include "bpf/events/maps.h"
#include "bpf/unwind/ring.h"

#define REPORTED LOSSES /* in place of an enum loss */

static __always_inline __u64 frames_size(const struct sample *s)
{
	__u64 count = s->head.stack.frame_count;

	asm volatile("" : "+r"(count)); /* or the compiler would test one copy and use another */
	return (count < FRAME_SLOTS ? count : FRAME_SLOTS) * sizeof(struct frame);
}

static __always_inline struct cpu_state *this_cpu(void)
{
	return array_at(&cpus, bpf_get_smp_processor_id());
}

/* Call it before and after counting. Userspace changes `phase`, then waits while this is odd. */
static __always_inline void advance_sequence(struct sample *s)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		atomic_add_and_fence(&cpu->sequence, 1);
	s->phase.word = phase.word;
}

static __always_inline struct sample_counters *counters_for(struct sample *s)
{
	struct sample_counters *counters =
		s->phase.page ? bpf_map_lookup_elem(&counters_odd, &s->head.context.id)
			      : bpf_map_lookup_elem(&counters_even, &s->head.context.id);

	if (counters)
		return counters;
	s->new_counters.context = s->head.context;
	if (s->phase.page)
		return lookup_or_add(&counters_odd, &s->head.context.id, &s->new_counters);
	return lookup_or_add(&counters_even, &s->head.context.id, &s->new_counters);
}

/* Counts the sample's weight as taken. NULL if there is no room for that, and it is lost. */
static __always_inline struct sample_counters *take(struct sample *s)
{
	struct sample_counters *counters = counters_for(s);
	struct cpu_state *cpu = counters ? NULL : this_cpu();

	if (counters)
		atomic_add(&counters->taken, s->head.weight);
	else if (cpu)
		atomic_add(&cpu->overflow, s->head.weight);
	return counters;
}

/* `outcome` is REPORTED or an enum loss. */
static __always_inline void settle(const struct sample *s, struct sample_counters *counters,
				   __u32 outcome)
{
	if (outcome == LOSS_COUNTS_FULL)
		atomic_add(&counters->lost[LOSS_COUNTS_FULL], s->head.weight);
	else if (outcome == LOSS_RING_FULL)
		atomic_add(&counters->lost[LOSS_RING_FULL], s->head.weight);
}

static __always_inline void begin_stack(struct sample *s)
{
	s->head.stack = (struct stack_record){
		.type = RECORD_STACK,
		.epoch = s->phase.epoch,
		.status = WALK_COMPLETE,
	};
}

/* Sets the key's stack. False if the stack is new and the ring is full. */
__noinline int send_stack(void)
{
	struct sample *s = current_sample();

	if (!s)
		return false;

	struct stack_record *stack = &s->head.stack;

	stack->id = s->head.key.stack = stack_id_end(stack->id, stack->status);

	__u64 mark = id_mix(stack->id, stack->epoch);

	if (was_sent(mark))
		return true;
	if (bpf_ringbuf_output(&ring, stack, sizeof(*stack) + frames_size(s), lazy_wakeup()))
		return false;
	mark_sent(mark);
	return true;
}

/* Returns REPORTED or an enum loss. */
__noinline int add_count(__u32 scratch)
{
	struct sample *s = sample_at(scratch);
	__u64 zero = 0, *count;

	if (!s)
		return LOSS_COUNTS_FULL;
	if (s->phase.generation & 1)
		count = lookup_or_add(&counts_odd, &s->head.key, &zero);
	else
		count = lookup_or_add(&counts_even, &s->head.key, &zero);
	if (!count)
		return LOSS_COUNTS_FULL;
	atomic_add(count, s->head.weight);
	return REPORTED;
}
