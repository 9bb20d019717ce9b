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

static __always_inline struct sample_counters *find_counters(struct sample *s, const __u64 *context)
{
	return s->phase.page ? bpf_map_lookup_elem(&counters_odd, context)
			     : bpf_map_lookup_elem(&counters_even, context);
}

static __always_inline struct sample_counters *counters_for(struct sample *s)
{
	struct sample_counters *counters = find_counters(s, &s->head.context.id);

	if (counters)
		return counters;
	s->new_counters.context = s->head.context;
	if (s->phase.page)
		return lookup_or_add(&counters_odd, &s->head.context.id, &s->new_counters);
	return lookup_or_add(&counters_even, &s->head.context.id, &s->new_counters);
}

/* Counts the sample's weight as taken. NULL if there is no room for that, and it is lost. */
static __always_inline struct sample_counters *take(struct sample *s, enum count_kind kind)
{
	struct sample_counters *counters = counters_for(s);
	struct cpu_state *cpu = counters ? NULL : this_cpu();

	if (counters)
		atomic_add(&counters->accounts[kind].taken, s->head.weight);
	else if (cpu)
		atomic_add(&cpu->overflow[kind], s->head.weight);
	return counters;
}

/* `outcome` is REPORTED or an enum loss. */
static __always_inline void settle(const struct sample *s, struct account *account, __u32 outcome)
{
	if (outcome == LOSS_COUNTS_FULL)
		atomic_add(&account->lost[LOSS_COUNTS_FULL], s->head.weight);
	else if (outcome == LOSS_RING_FULL)
		atomic_add(&account->lost[LOSS_RING_FULL], s->head.weight);
}

/* Puts a time into the key: as it is, or with a `bucket`, rounded down to that. */
static __always_inline void set_time(struct count_key *key, __u64 time, __u32 bucket)
{
	__u64 origin = bucket_origin, late = origin + TIMED_WITHOUT_DRAIN;

	if (time >= late) {
		key->timing = TIMING_LATE;
		key->time = late;
	} else if (bucket) {
		key->timing = TIMING_BUCKET;
		key->time = time > origin ? time - (time - origin) % bucket : origin;
	} else {
		key->timing = TIMING_SINGLE;
		key->time = time;
	}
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

/* Adds the sample's value under its key. Returns REPORTED or an enum loss. */
__noinline int add_count(__u32 scratch)
{
	struct sample *s = sample_at(scratch);
	struct count_value zero = {}, *sum;

	if (!s)
		return LOSS_COUNTS_FULL;
	if (s->phase.generation & 1)
		sum = lookup_or_add(&counts_odd, &s->head.key, &zero);
	else
		sum = lookup_or_add(&counts_even, &s->head.key, &zero);
	if (!sum)
		return LOSS_COUNTS_FULL;
	atomic_add(&sum->count, s->value.count);
	if (!config.waits)
		return REPORTED;
	atomic_add(&sum->time, s->value.time);
	atomic_add(&sum->waits, s->value.waits);
	if (s->value.longest > sum->longest)
		sum->longest = s->value.longest;
	return REPORTED;
}
