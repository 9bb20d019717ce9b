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
	VEC(struct node) nodes; /* by their start, callers first; the first is the root */
	VEC(size_t) path;	/* the nodes of the last stack */
	uint64_t least;		/* a node with less is dropped once it is complete... */
	size_t dropped;		/* ...and counted here */
};

#define scoped_tree scoped(tree_deinit) struct tree

void tree_deinit(struct tree *tree);

/* Stacks must come sorted. `sides` may be NULL. */
void tree_add(struct tree *tree, struct folded_stack stack, const uint64_t *sides);
void tree_add_all(struct tree *tree, const struct folded *folded);

/* With each stack reversed, so that a function stands once, above its callers. Few frames are then
 * shared, so those that no graph could show are dropped on the way. */
void tree_add_inverted(struct tree *tree, const struct folded *folded);

static inline uint64_t tree_total(const struct tree *tree)
{
	return tree->nodes.count ? tree->nodes.items[0].total : 0;
}
