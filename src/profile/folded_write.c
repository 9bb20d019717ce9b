/* The text can be far larger than its stacks, so lines are sorted before they are made. */
#include <inttypes.h>

#include "base/buffer.h"
#include "profile/folded.h"

/* flamegraph.pl and its kin would read "name 12 34" as a stack with two counts. */
static void guard_trailing_number(struct buffer *line)
{
	char *space = strrchr(line->items, ' ');

	if (space && space[1] && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
}

/* Appends one frame, and what follows it on the line. */
static void add_frame(struct buffer *line, const struct folded *folded,
		      const struct folded_stack *stack, size_t depth)
{
	const struct folded_frame *frame = folded_at(folded, stack, depth);

	buffer_add_string(line, frame->name);
	buffer_add_string(line, folded_suffix(frame));
	if (depth + 1 < stack->depth) {
		buffer_add_string(line, ";");
		return;
	}
	guard_trailing_number(line);
	buffer_printf(line, " %" PRIu64 "\n", stack->count);
}

struct comparison {
	const struct folded *folded;
	struct buffer left, right;
};

static int compare_lines(const void *left, const void *right, void *data)
{
	const struct folded_stack *a = left, *b = right;
	struct comparison *texts = data;
	size_t depth = MIN(a->depth, b->depth);
	int order = 0;

	for (size_t i = 0; !order && i < depth; i++) {
		if (a->frames[i] == b->frames[i] && i + 1 < depth)
			continue;
		buffer_clear(&texts->left);
		buffer_clear(&texts->right);
		add_frame(&texts->left, texts->folded, a, i);
		add_frame(&texts->right, texts->folded, b, i);
		order = strcmp(texts->left.items, texts->right.items);
	}
	return order;
}

void folded_write(const struct folded *folded, FILE *out)
{
	scoped_vec VEC(struct folded_stack) stacks = {};
	struct comparison texts = { folded, {}, {} };
	scoped_buffer line = {};

	vec_append(&stacks, folded->stacks.items, folded->stacks.count);
	if (stacks.count)
		qsort_r(stacks.items, stacks.count, sizeof(*stacks.items), compare_lines, &texts);
	vec_free(&texts.left);
	vec_free(&texts.right);
	vec_for_each(stack, &stacks) {
		buffer_clear(&line);
		for (size_t i = 0; i < stack->depth; i++)
			add_frame(&line, folded, stack, i);
		fputs(line.items, out);
	}
}
