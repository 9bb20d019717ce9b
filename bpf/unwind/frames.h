/* What every walk needs: to read the task's memory, and to add a frame to the sample. */
#pragma once

#include "bpf/unwind/scratch.h"

#define WINDOW_SIZE (WINDOW_WORDS * sizeof(__u64))

/*
 * With the sample's walk as `source`, this reads an aligned block, which lies in one page and
 * serves many frames. With NULL, it reads only the word.
 */
static __always_inline bool unwind_read(const void *source, __u64 address, __u64 *word)
{
	if (!source || address % sizeof(*word))
		return !bpf_probe_read_user(word, sizeof(*word), (void *)address);

	struct sample *s = sample_of(source);
	__u64 block = address & -WINDOW_SIZE;

	if (s->window_at != block || !block) {
		s->window_at =
			bpf_probe_read_user(s->window, WINDOW_SIZE, (void *)block) ? 0 : block;
		if (!s->window_at)
			return false;
	}
	*word = s->window[address / sizeof(*word) % WINDOW_WORDS];
	return true;
}

static __always_inline bool unwind_read_bytes(const void *source, __u64 address, void *bytes,
					      __u64 size)
{
	return !bpf_probe_read_user(bytes, size, (void *)address);
}

/* Returns the length of a string that ends with a NUL, or at most size - 1; and 0 on failure. */
static __always_inline __u64 unwind_read_string(const void *source, __u64 address, void *bytes,
						__u64 size)
{
	long copied = bpf_probe_read_user_str(bytes, size, (void *)address);

	return copied > 0 ? copied - 1 : 0;
}

static __always_inline void add_frame(struct sample *s, __u64 object, __u64 position)
{
	struct stack_record *stack = &s->head.stack;
	__u64 index = stack->frame_count;

	asm volatile("" : "+r"(index));
	if (index >= FRAME_SLOTS)
		return;
	s->frames[index] = (struct frame){ object, position };
	stack->frame_count++;
	stack->id = stack_id_add(stack->id, object, position);
}
