#include "view/top_flame.h"

#include "base/text.h"

/* The callers that stay in sight when the callees need all the room. */
#define LEAST_CALLERS 2UL

#define NODE(index) (&tree->nodes.items[index])

static size_t caller_of(const struct tree *tree, size_t index)
{
	size_t depth = NODE(index)->depth;

	while (index && NODE(index)->depth >= depth)
		index--;
	return index;
}

/* The first node that is not below this one. */
static size_t end_of(const struct tree *tree, size_t index)
{
	size_t end = index + 1;

	while (end < tree->nodes.count && NODE(end)->depth > NODE(index)->depth)
		end++;
	return end;
}

#define for_each_callee(callee, index)                                                             \
	for (size_t callee = (index) + 1, end_ = end_of(tree, index); callee < end_;               \
	     callee = end_of(tree, callee))

size_t flame_move(const struct tree *tree, size_t selected, enum flame_move move)
{
	size_t parent = move == TO_CALLEE ? selected : caller_of(tree, selected), found = selected;

	if (move == TO_CALLER || (!selected && move != TO_CALLEE))
		return parent;
	for_each_callee(callee, parent)
	{
		if (move == TO_NEXT && callee > selected)
			return callee;
		if (move == TO_PREVIOUS ? callee < selected
		    : move == TO_CALLEE
			    ? found == selected || NODE(callee)->total > NODE(found)->total
			    : false)
			found = callee;
	}
	return found;
}

char *flame_path_of(const struct tree *tree, size_t selected)
{
	scoped_vec VEC(size_t) chain = {};
	struct buffer path = {};

	for (; selected; selected = caller_of(tree, selected))
		vec_push(&chain, selected);
	buffer_clear(&path);
	while (chain.count) {
		scoped_free char *label = folded_label(NODE(chain.items[--chain.count])->frame);

		buffer_printf(&path, "%s;", label);
	}
	return path.items;
}

static size_t first_branch(const struct tree *tree)
{
	size_t at = 0, callee;

	for (; (callee = flame_move(tree, at, TO_CALLEE)) != at; at = callee)
		if (NODE(callee)->total < tree_total(tree) - tree_total(tree) / 10)
			return callee;
	return at;
}

size_t flame_follow(const struct tree *tree, const char *path)
{
	size_t at = 0;

	if (!path)
		return first_branch(tree);
	for (bool moved = true; moved;) {
		moved = false;
		for_each_callee(callee, at)
		{
			scoped_free char *label = folded_label(NODE(callee)->frame);
			const char *rest = text_after(path, label);

			if (rest && *rest == ';') {
				at = callee;
				path = rest + 1;
				moved = true;
				break;
			}
		}
	}
	return at;
}

void flame_lay_out(const struct tree *tree, size_t selected, size_t width, size_t height,
		   flame_cell_vec *cells)
{
	size_t zoomed = caller_of(tree, selected), end = end_of(tree, zoomed), deepest = 0;
	const struct node *focus = NODE(zoomed);

	for (size_t i = zoomed; i < end; i++) {
		double scale = (double)width / (double)MAX(focus->total, 1UL);
		size_t x = (size_t)(2 * scale * (double)(NODE(i)->start - focus->start) + 1) / 2;
		size_t right =
			(size_t)(2 * scale *
					 (double)(NODE(i)->start + NODE(i)->total - focus->start) +
				 1) /
			2;

		if (i == selected && right == x) {
			x = MIN(x, width - 1);
			right = x + 1;
		}
		if (right == x)
			continue;
		vec_push(cells,
			 (struct flame_cell){ i, x, NODE(i)->depth - focus->depth, right - x });
		deepest = MAX(deepest, vec_last(cells).y);
	}

	size_t spare = height - MIN(height, deepest + 1);
	size_t callers = MIN(focus->depth, MAX(spare, MIN(LEAST_CALLERS, height / 4))), kept = 0;

	vec_for_each(cell, cells)
		if ((cell->y += callers) < height)
			cells->items[kept++] = *cell;
	cells->count = kept;
	for (size_t at = zoomed; callers--;) {
		at = caller_of(tree, at);
		vec_push(cells, (struct flame_cell){ at, 0, callers, width });
	}
}
