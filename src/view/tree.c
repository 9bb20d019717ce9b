#include "view/tree.h"

#define NARROWEST_INVERTED 20000 /* one part in this many */

static const struct folded_frame root_frame = { "all", ROLE_GROUP };

void tree_deinit(struct tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->path);
}

void tree_add(struct tree *tree, struct folded_stack stack, const uint64_t *sides)
{
	uint64_t position = tree_total(tree);
	size_t shared = 1;

	if (!tree->nodes.count) {
		vec_push(&tree->nodes, (struct node){ .frame = &root_frame });
		vec_push(&tree->path, 0);
	}
	while (shared < tree->path.count && shared <= stack.depth &&
	       tree->nodes.items[tree->path.items[shared]].frame == stack.frames[shared - 1])
		shared++;
	for (; tree->path.count > shared; tree->path.count--) {
		if (tree->nodes.items[vec_last(&tree->path)].total < tree->least) {
			tree->dropped++;
			tree->nodes.count--; /* its callees went before it, so it is the last */
		}
	}
	for (size_t depth = shared; depth <= stack.depth; depth++) {
		vec_push(&tree->path, tree->nodes.count);
		vec_push(&tree->nodes, (struct node){ .frame = stack.frames[depth - 1],
						      .start = position,
						      .depth = depth });
	}
	vec_for_each(index, &tree->path) {
		struct node *node = &tree->nodes.items[*index];

		node->total += stack.count;
		node->waits += stack.waits;
		node->longest = MAX(node->longest, stack.longest);
		for (int side = 0; sides && side < SIDES; side++)
			node->sides[side] += sides[side];
	}
	tree->nodes.items[vec_last(&tree->path)].self += stack.count;
}

void tree_add_all(struct tree *tree, const struct folded *folded)
{
	vec_for_each(stack, &folded->stacks)
		tree_add(tree, *stack, NULL);
}

static int compare_from_leaf(const void *left, const void *right)
{
	const struct folded_stack *a = left, *b = right;
	int order = 0;

	for (size_t i = 1; !order && i <= MIN(a->depth, b->depth); i++)
		order = folded_compare(&a->frames[a->depth - i], 1, &b->frames[b->depth - i], 1);
	return order ?: COMPARE(a->depth, b->depth);
}

void tree_add_inverted(struct tree *tree, const struct folded *folded)
{
	scoped_vec VEC(struct folded_stack) stacks = {};
	scoped_vec VEC(const struct folded_frame *) frames = {};
	uint64_t total = 0;

	vec_append(&stacks, folded->stacks.items, folded->stacks.count);
	vec_sort(&stacks, compare_from_leaf);
	vec_for_each(stack, &stacks)
		total += stack->count;
	tree->least = total / NARROWEST_INVERTED;
	vec_for_each(stack, &stacks) {
		frames.count = 0;
		for (size_t i = stack->depth; i--;)
			vec_push(&frames, stack->frames[i]);
		tree_add(tree,
			 (struct folded_stack){ .frames = frames.items,
						.depth = frames.count,
						.count = stack->count },
			 NULL);
	}
}
