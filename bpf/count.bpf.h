/* Counts a walked sample, and sends its frames through the ring buffer if they are new. */
#pragma once

#include "maps.bpf.h"

#define REPORTED LOSSES /* in place of an enum loss */

static __always_inline __u64 ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* For records that can wait for the next drain: they wake userspace only to save the ring. */
static __always_inline __u64 lazy_wakeup(void)
{
	return ring_used() > config.ring_size / 4 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline bool was_sent(__u64 mark)
{
	return bpf_map_lookup_elem(&sent, &mark);
}

static __always_inline void mark_sent(__u64 mark)
{
	__u32 value = 0;

	bpf_map_update_elem(&sent, &mark, &value, BPF_NOEXIST);
}

static __always_inline __u64 frames_size(const struct sample *s)
{
	return (s->head.stack.frame_count & (FRAME_SLOTS - 1)) * sizeof(struct frame);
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

/* Returns REPORTED or an enum loss. */
__noinline int count_stack(__u32 generation)
{
	/* Not an argument: 6.1 takes no map key from a global function's argument. */
	struct sample *s = array_at(&samples, 0);

	if (!s)
		return LOSS_COUNTS_FULL;

	struct stack_record *stack = &s->head.stack;
	__u64 zero = 0, *count;

	stack->id = s->head.key.stack = stack_id_end(stack->id, stack->status);

	__u64 mark = id_mix(stack->id, stack->epoch);

	if (!was_sent(mark)) {
		if (bpf_ringbuf_output(&ring, stack, sizeof(*stack) + frames_size(s),
				       lazy_wakeup()))
			return LOSS_RING_FULL;
		mark_sent(mark);
	}

	if (generation & 1)
		count = lookup_or_add(&counts_odd, &s->head.key, &zero);
	else
		count = lookup_or_add(&counts_even, &s->head.key, &zero);
	if (!count)
		return LOSS_COUNTS_FULL;
	__sync_fetch_and_add(count, 1);
	return REPORTED;
}
