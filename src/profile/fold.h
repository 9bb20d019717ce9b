/* A profile as people read it: stacks of printable names, merged where they read the same. */
#pragma once

#include <stdio.h>

#include "profile/group.h"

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

/* Interned: equal frames are the same pointer. */
struct folded_frame {
	const char *name; /* without the suffix that its role gives it in text */
	uint64_t role;
};

struct folded_stack {
	const struct folded_frame *const *frames; /* the group first */
	size_t depth;
	uint64_t count;
	uint64_t waits, longest; /* as in a sample */
};

struct fold_style {
	struct grouping grouping;
	bool lines, threads, full_names, wakers;
};

struct folded {
	struct interner pool;
	VEC(struct folded_stack) stacks; /* sorted frame by frame */
};

#define scoped_folded scoped(folded_deinit) struct folded

/* `folded` owns all that it points to. */
void folded_init(struct folded *folded, const struct profile *profile,
		 const struct fold_style *style);
void folded_deinit(struct folded *folded);

/* Folds one sample after another, for those who need more of each than its count. */
struct folder;

/* The frames belong to `folded`, which starts zeroed and gets no stacks. */
struct folder *folder_create(struct folded *folded, const struct fold_style *style);
void folder_destroy(struct folder *folder);
struct folded_stack folder_fold(struct folder *folder, const struct profile_sample *sample);

/* The frames of one location, outermost first. */
struct expansion {
	size_t count;
	const struct folded_frame *frames[];
};

const struct expansion *folder_expand(struct folder *folder,
				      const struct profile_location *location);

/* How many frames are the thread's own, its reason included. A waker's follow. */
size_t folded_own_depth(const struct folded_frame *const *frames, size_t depth);

/*
 * The frame whose own time a stack is. Every wait ends in the scheduler, so for one that is its
 * innermost user frame.
 */
const struct folded_frame *folded_leaf(const struct folded_frame *const *frames, size_t depth);

/* The order of stacks. */
int folded_compare(const struct folded_frame *const *a, size_t a_depth,
		   const struct folded_frame *const *b, size_t b_depth);

/* "_[k]", "_[i]", "_[j]" or "". */
const char *folded_suffix(const struct folded_frame *frame);

/* The name with that suffix, to be freed. */
char *folded_label(const struct folded_frame *frame);

/* One line for each stack, in the C locale's order. */
void folded_write(const struct folded *folded, FILE *out);
