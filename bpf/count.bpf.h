/* Counts a walked sample, and sends its frames through the ring buffer if they are new. */
#pragma once

#include "ring.bpf.h"

#define REPORTED LOSSES /* in place of an enum loss */

static __always_inline __u64 frames_size(const struct sample *s)
{
	__u64 count = s->head.stack.frame_count;

	asm volatile("" : "+r"(count)); /* or the compiler would test one copy and use another */
	return (count < FRAME_SLOTS ? count : FRAME_SLOTS) * sizeof(struct frame);
}

/* The entry for `key`, made from `zero` if it is new. NULL if the map is full. */
static __always_inline void *lookup_or_add(void *map, const void *key, const void *zero)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, zero, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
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
		__sync_fetch_and_add(&cpu->sequence, 1); /* a full barrier */
	s->phase.word = phase.word;
}

static __always_inline struct tally *tally_for(struct sample *s)
{
	struct tally *tally = s->phase.page
				      ? bpf_map_lookup_elem(&tallies_odd, &s->head.identity.id)
				      : bpf_map_lookup_elem(&tallies_even, &s->head.identity.id);

	if (tally)
		return tally;
	s->new_tally.identity = s->head.identity;
	if (s->phase.page)
		return lookup_or_add(&tallies_odd, &s->head.identity.id, &s->new_tally);
	return lookup_or_add(&tallies_even, &s->head.identity.id, &s->new_tally);
}

/* Books the sample's weight as taken. NULL if the tallies are full, and it is lost already. */
static __always_inline struct tally *take(struct sample *s)
{
	struct tally *tally = tally_for(s);
	struct cpu_state *cpu = tally ? NULL : this_cpu();

	if (tally)
		__sync_fetch_and_add(&tally->taken, s->head.weight);
	else if (cpu)
		__sync_fetch_and_add(&cpu->untallied, s->head.weight);
	return tally;
}

/* `outcome` is REPORTED or an enum loss. */
static __always_inline void settle(const struct sample *s, struct tally *tally, __u32 outcome)
{
	if (outcome == LOSS_COUNTS_FULL)
		__sync_fetch_and_add(&tally->lost[LOSS_COUNTS_FULL], s->head.weight);
	else if (outcome == LOSS_RING_FULL)
		__sync_fetch_and_add(&tally->lost[LOSS_RING_FULL], s->head.weight);
}

static __always_inline void begin_stack(struct sample *s)
{
	s->head.stack = (struct stack_record){
		.type = RECORD_STACK,
		.epoch = s->phase.epoch,
		.status = WALK_WHOLE,
	};
}

/* Sets the key's stack. False if the stack is new and the ring is full. */
__noinline int send_stack(struct sample *s)
{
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

/* Returns REPORTED or an enum loss. No pointer: 6.1 takes no map key from such an argument. */
__noinline int add_count(__u32 scratch)
{
	struct sample *s = array_at(&samples, scratch);
	__u64 zero = 0, *count;

	if (!s)
		return LOSS_COUNTS_FULL;
	if (s->phase.generation & 1)
		count = lookup_or_add(&counts_odd, &s->head.key, &zero);
	else
		count = lookup_or_add(&counts_even, &s->head.key, &zero);
	if (!count)
		return LOSS_COUNTS_FULL;
	__sync_fetch_and_add(count, s->head.weight);
	return REPORTED;
}
