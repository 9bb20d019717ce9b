/*
 * The tree grows from its root: a node's stacks are split by their next frame, as in a radix sort.
 * So a frame that is left out costs nothing, and nor does all below it.
 */
#include "view/tree.h"

static const struct folded_frame root_frame = { .name = "all", .role = ROLE_GROUP };

/* A copy of a stack's main fields, so that a pass over many reads memory in order. */
struct member {
	const uint32_t *frames;
	uint64_t count;
	uint32_t depth, index;
};

/* A node to be, with its stacks. */
struct branch {
	struct node node;
	size_t first, count; /* in `members` */
};

struct builder {
	struct tree *tree;
	const struct folded *folded;
	struct tree_options options;
	VEC(struct member) members;
	VEC(struct member) spare;
	u32_vec next_frames;	  /* of one branch's members */
	VEC(struct branch) parts; /* of that branch */
	VEC(struct branch) to_do; /* the last comes next */
	uint32_t *part_of;	  /* by a frame's number: one more than its index in `parts` */
};

static void builder_deinit(struct builder *builder)
{
	vec_free(&builder->members);
	vec_free(&builder->spare);
	vec_free(&builder->next_frames);
	vec_free(&builder->parts);
	vec_free(&builder->to_do);
	free(builder->part_of);
}

static void count_member(const struct builder *builder, struct branch *branch,
			 const struct member *member)
{
	const struct folded_stack *stack = &builder->folded->stacks.items[member->index];
	const struct diff *diff = builder->options.diff;
	struct node *node = &branch->node;

	branch->count++;
	node->total += member->count;
	node->waits += stack->waits;
	node->longest = MAX(node->longest, stack->longest);
	for (int side = 0; diff && side < SIDES; side++)
		node->sides[side] += diff->sides.items[member->index].counts[side];
}

static struct branch *get_or_add_part(struct builder *builder, uint32_t frame, size_t depth)
{
	if (!builder->part_of[frame]) {
		vec_push(&builder->parts,
			 (struct branch){ .node = { .frame = builder->folded->frames.items[frame],
						    .depth = depth } });
		builder->part_of[frame] = builder->parts.count;
	}
	return &builder->parts.items[builder->part_of[frame] - 1];
}

/* Counts the members by their next frame. Those that have none are taken out, as its own. */
static void count_parts(struct builder *builder, struct branch *branch)
{
	const struct member *first = builder->members.items + branch->first;
	size_t depth = branch->node.depth;

	builder->parts.count = builder->spare.count = builder->next_frames.count = 0;
	for (const struct member *member = first; member < first + branch->count; member++) {
		if (builder->options.last_nodes)
			builder->options.last_nodes[member->index] = builder->tree->nodes.count;
		if (member->depth == depth) {
			branch->node.self += member->count;
			continue;
		}
		vec_push(&builder->spare, *member);
		vec_push(&builder->next_frames,
			 member->frames[builder->options.inverted ? member->depth - 1 - depth
								  : depth]);
	}
	for (size_t i = 0; i < builder->spare.count; i++)
		count_member(builder,
			     get_or_add_part(builder, builder->next_frames.items[i], depth + 1),
			     &builder->spare.items[i]);
}

static void move_members_to_parts(struct builder *builder, size_t first)
{
	vec_for_each(part, &builder->parts) {
		part->first = first;
		first += part->count;
		part->count = 0;
	}
	for (size_t i = 0; i < builder->spare.count; i++) {
		struct branch *part = get_or_add_part(builder, builder->next_frames.items[i], 0);

		builder->members.items[part->first + part->count++] = builder->spare.items[i];
	}
	vec_for_each(part, &builder->parts)
		builder->part_of[part->node.frame->number] = 0;
}

static int last_name_first(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return folded_compare_frames(b->node.frame, a->node.frame);
}

static void add_node(struct builder *builder, struct branch branch)
{
	struct tree *tree = builder->tree;
	uint64_t end = branch.node.start + branch.node.total;

	count_parts(builder, &branch);
	move_members_to_parts(builder, branch.first);
	vec_push(&tree->nodes, branch.node);
	vec_sort(&builder->parts, last_name_first);
	vec_for_each(part, &builder->parts) {
		part->node.start = end -= part->node.total;
		if (part->node.total >= builder->options.least)
			vec_push(&builder->to_do, *part);
		else
			tree->widest_left_out = MAX(tree->widest_left_out, part->node.total);
	}
}

bool tree_build(struct tree *tree, const struct folded *folded, struct tree_options options)
{
	scoped(builder_deinit) struct builder builder = {
		tree, folded, options,
		.part_of = mem_zalloc((folded->frames.count + 1) * sizeof(*builder.part_of))
	};
	struct branch root = { .node.frame = &root_frame };

	tree->nodes.count = tree->widest_left_out = 0;
	vec_for_each(stack, &folded->stacks) {
		vec_push(&builder.members, (struct member){ stack->frames, stack->count,
							    stack->depth, builder.members.count });
		count_member(&builder, &root, &vec_last(&builder.members));
	}
	if (root.count)
		vec_push(&builder.to_do, root);
	while (builder.to_do.count && tree->nodes.count < (options.most_nodes ?: SIZE_MAX))
		add_node(&builder, builder.to_do.items[--builder.to_do.count]);
	return !builder.to_do.count;
}

void tree_deinit(struct tree *tree)
{
	vec_free(&tree->nodes);
}
