#include "view/tree.h"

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
	tree->path.count = shared;
	for (size_t depth = shared; depth <= stack.depth; depth++) {
		vec_push(&tree->path, tree->nodes.count);
		vec_push(&tree->nodes, (struct node){ .frame = stack.frames[depth - 1],
						      .start = position,
						      .depth = depth });
	}
	vec_for_each(index, &tree->path) {
		struct node *node = &tree->nodes.items[*index];

		node->total += stack.count;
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

void tree_add_inverted(struct tree *tree, const struct folded *folded)
{
	scoped_folded inverted = {};

	vec_for_each(stack, &folded->stacks) {
		const struct folded_frame **frames =
			interner_alloc(&inverted.pool, stack->depth * sizeof(void *));

		for (size_t i = 0; i < stack->depth; i++)
			frames[i] = stack->frames[stack->depth - 1 - i];
		vec_push(&inverted.stacks,
			 (struct folded_stack){ frames, stack->depth, stack->count });
	}
	folded_sort(&inverted);
	tree_add_all(tree, &inverted);
}
