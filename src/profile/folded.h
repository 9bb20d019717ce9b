/*
 * Stacks of printable names, each distinct one once. An hour of a node has millions, so a stack
 * holds its frames' numbers and not their addresses.
 */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "base/vec.h"

enum frame_role {
	ROLE_GROUP,
	ROLE_TASK, /* a process or thread name */
	ROLE_MARK, /* [truncated] or [lost] */
	ROLE_WAIT, /* why it was off the CPU, the marks that lead on to the other side, or a kind of
		      memory */
	ROLE_NATIVE,
	ROLE_INLINED,
	ROLE_KERNEL,
	ROLE_JIT, /* or interpreted */
};

/* Interned: equal frames are the same pointer, and so are equal names. */
struct folded_frame {
	const char *name;    /* without the suffix that its role gives it in text */
	const char *library; /* the name of its file, if that was asked for; or NULL */
	uint32_t role;
	uint32_t number; /* its place in `frames` */
};

struct folded_stack {
	const uint32_t *frames; /* the group first */
	size_t depth;
	uint64_t count;
	uint64_t waits, longest; /* as in a sample */
};

/* Zeroed is empty. It owns all that it points to. */
struct folded {
	struct interner pool;
	VEC(const struct folded_frame *) frames;
	VEC(struct folded_stack) stacks;
	struct map frame_index, stack_index;
};

#define scoped_folded scoped(folded_deinit) struct folded

void folded_deinit(struct folded *folded);

/* The names must be printable. They are copied. */
const struct folded_frame *folded_get_or_add_frame(struct folded *folded, const char *name,
						   enum frame_role role, const char *library);

/* Copies the stack, or adds its counts to the one with the same frames. Returns its index. */
size_t folded_add_stack(struct folded *folded, struct folded_stack stack);

static inline const struct folded_frame *folded_at(const struct folded *folded,
						   const struct folded_stack *stack, size_t depth)
{
	return folded->frames.items[stack->frames[depth]];
}

/* How many frames are the thread's own, its reason included. A waker's follow. */
size_t folded_own_depth(const struct folded *folded, const struct folded_stack *stack);

/*
 * The frame whose own time a stack is. Every wait ends in the scheduler, so for one that is its
 * innermost user frame.
 */
const struct folded_frame *folded_leaf(const struct folded *folded,
				       const struct folded_stack *stack);

/* The order of a frame's callees. */
int folded_compare_frames(const struct folded_frame *a, const struct folded_frame *b);

/* "_[k]", "_[i]", "_[j]" or "". */
const char *folded_suffix(const struct folded_frame *frame);

/* The name with that suffix, to be freed. */
char *folded_label(const struct folded_frame *frame);

/* One line for each stack, in the C locale's order. */
void folded_write(const struct folded *folded, FILE *out);
