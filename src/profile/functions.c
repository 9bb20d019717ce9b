#include "profile/functions.h"

struct entry {
	struct function_time time;
	const struct folded_stack *last_in;
};

static void count_once(struct map *entries, const struct folded_stack *stack,
		       const struct folded_frame *frame, bool is_leaf)
{
	struct entry *entry = map_get(entries, map_key(frame));

	if (!entry) {
		entry = mem_new(struct entry);
		entry->time.frame = frame;
		map_set(entries, map_key(frame), entry);
	}
	if (entry->last_in == stack)
		return;
	entry->last_in = stack;
	entry->time.total += stack->count;
	entry->time.waits += stack->waits;
	entry->time.longest = MAX(entry->time.longest, stack->longest);
	entry->time.self += is_leaf ? stack->count : 0;
}

static void collect(struct map *entries, function_vec *functions)
{
	struct entry *entry;

	map_for_each(entry, entries)
		vec_push(functions, entry->time);
	map_deinit_with(entries, free);
}

static int by_total(const void *left, const void *right)
{
	const struct function_time *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: strcmp(a->frame->name, b->frame->name);
}

static int by_self(const void *left, const void *right)
{
	const struct function_time *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: by_total(a, b);
}

void functions_rank(const struct folded *folded, const struct folded_stack *stacks, size_t count,
		    function_vec *functions)
{
	struct map entries = {};

	for (const struct folded_stack *stack = stacks; count--; stack++) {
		const struct folded_frame *leaf = folded_leaf(folded, stack);
		size_t depth = folded_own_depth(folded, stack);

		for (size_t i = 0; i < depth; i++)
			if (folded_at(folded, stack, i)->role >= ROLE_NATIVE)
				count_once(&entries, stack, folded_at(folded, stack, i),
					   stack->frames[i] == leaf->number);
	}
	collect(&entries, functions);
	vec_sort(functions, by_self);
}

void functions_sort_by_total(function_vec *functions)
{
	vec_sort(functions, by_total);
}

void functions_around(const struct folded *folded, const struct folded_frame *frame,
		      function_vec *callers, function_vec *callees)
{
	struct map above = {}, below = {};

	vec_for_each(stack, &folded->stacks) {
		const struct folded_frame *leaf = folded_leaf(folded, stack);
		size_t depth = folded_own_depth(folded, stack);

		for (size_t i = 1; i < depth; i++) {
			if (stack->frames[i] != frame->number)
				continue;
			count_once(&above, stack, folded_at(folded, stack, i - 1), false);
			if (i + 1 < depth)
				count_once(&below, stack, folded_at(folded, stack, i + 1),
					   stack->frames[i + 1] == leaf->number);
		}
	}
	collect(&above, callers);
	collect(&below, callees);
	functions_sort_by_total(callers);
	functions_sort_by_total(callees);
}
