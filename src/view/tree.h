/* Stacks merged by their common beginnings: the frames of a flame graph. */
#pragma once

#include "profile/diff.h"

struct node {
	const struct folded_frame *frame;
	uint64_t start, total, self;
	uint64_t waits, longest;
	uint64_t sides[SIDES]; /* in a difference */
	size_t depth;
};

/* Zeroed is empty. It borrows its frames. */
struct tree {
	VEC(struct node) nodes;	  /* by their start, callers first; the first is the root */
	uint64_t widest_left_out; /* 0 if it has all frames */
};

#define scoped_tree scoped(tree_deinit) struct tree

/* Zeroed is for the whole tree, with the callers on top. */
struct tree_options {
	bool inverted;	/* each stack is reversed, so that a function stands once, above its callers
			 */
	uint64_t least; /* frames with less are left out */
	size_t most_nodes;
	const struct diff *diff; /* if the stacks are its own */
	uint32_t *last_nodes;	 /* receives the index of each stack's last node */
};

/* Replaces the tree. False if it would have too many nodes. */
bool tree_build(struct tree *tree, const struct folded *folded, struct tree_options options);
void tree_deinit(struct tree *tree);

static inline uint64_t tree_total(const struct tree *tree)
{
	return tree->nodes.count ? tree->nodes.items[0].total : 0;
}
