/*
 * An anchor follows the frames that one call of the interpreter runs, and is an address in that
 * call's native frame. Where a walk gives no anchors, each call runs one frame, and they are
 * counted.
 */
#include "symbolize/merge.h"

#include "base/text.h"

struct loom {
	const struct runtime *runtime;
	const strand_vec *interpreted;
	size_t next;
	location_vec *woven;
	size_t last_woven; /* where the interpreted frames so far end */
};

static bool is_evaluator(const struct runtime *runtime, const struct strand *strand)
{
	const char *function = profile_function_at(strand->location);

	return strand->is_interpreters && function && text_after(function, runtime->evaluator);
}

static void take_until(struct loom *loom, size_t end)
{
	for (; loom->next < MIN(end, loom->interpreted->count); loom->next++) {
		if (loom->interpreted->items[loom->next].location)
			vec_push(loom->woven, loom->interpreted->items[loom->next].location);
		loom->last_woven = loom->woven->count;
	}
}

static void take_below(struct loom *loom, uint64_t top)
{
	for (size_t i = loom->next; i < loom->interpreted->count; i++) {
		const struct strand *strand = &loom->interpreted->items[i];

		if (strand->location)
			continue;
		if (!frame_place_is_below(strand->place, top))
			return;
		take_until(loom, i + 1);
	}
}

/* Frames that no native one claimed go next to their callees, unless the stack ends before them. */
static void take_rest(struct loom *loom, bool is_whole)
{
	size_t from = is_whole ? loom->last_woven : loom->woven->count;
	scoped_vec location_vec outer = {};

	if (from < loom->woven->count)
		vec_append(&outer, loom->woven->items + from, loom->woven->count - from);
	loom->woven->count = from;
	take_until(loom, SIZE_MAX);
	vec_append(loom->woven, outer.items, outer.count);
}

void weave(const struct runtime *runtime, const strand_vec *native, const strand_vec *interpreted,
	   bool is_whole, location_vec *woven)
{
	struct loom loom = { runtime, interpreted, 0, woven, 0 };
	bool has_anchors = false;
	ssize_t due = 0;

	vec_for_each(strand, interpreted)
		has_anchors |= !strand->location;
	/* The innermost call may have no frame yet, or no name, so matching is from outside. */
	if (is_whole && !has_anchors) {
		due = (ssize_t)interpreted->count;
		vec_for_each(strand, native)
			due -= is_evaluator(runtime, strand);
	}
	vec_for_each(strand, native) {
		bool is_entry = is_whole && strand == &vec_last(native);

		if (!strand->is_interpreters || is_entry ||
		    !runtime->is_plumbing(strand->location->mapping->path ?: "",
					  profile_function_at(strand->location)))
			vec_push(woven, strand->location);
		if (!strand->is_interpreters || is_entry)
			continue;
		if (!loom.next)
			loom.last_woven = woven->count;
		if (has_anchors)
			take_below(&loom, strand->place);
		else if (is_evaluator(runtime, strand) && ++due > 0)
			take_until(&loom, due);
	}
	take_rest(&loom, is_whole);
}
