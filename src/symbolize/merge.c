/*
 * An anchor follows the frames that one call of the interpreter runs, and is an address in that
 * call's native frame. Where a walk gives no anchors, each call runs one frame, and they are
 * counted.
 */
#include "symbolize/merge.h"

#include "base/text.h"

struct merging {
	const struct interpreter_ops *interpreter;
	const merge_frame_vec *interpreted;
	size_t next;
	merge_frame_vec merged;
	size_t last_merged; /* where the interpreted frames so far end */
};

static bool is_evaluator(const struct interpreter_ops *interpreter, const struct merge_frame *frame)
{
	const char *function = profile_function_at(frame->location);

	return frame->interpreter == interpreter && function &&
	       text_after(function, interpreter->evaluator);
}

/* An interpreter's own JIT runs the same frames as its evaluator, which calls that code directly.
 */
static bool is_own_generated_code(const struct interpreter_ops *interpreter,
				  const merge_frame_vec *stack, const struct merge_frame *frame)
{
	const struct merge_frame *caller = frame;

	while (caller < &vec_last(stack) && caller->location->code == CODE_JIT &&
	       !profile_function_at(caller->location))
		caller++;
	return caller != frame && is_evaluator(interpreter, caller);
}

static void take_until(struct merging *merging, size_t end)
{
	for (; merging->next < MIN(end, merging->interpreted->count); merging->next++) {
		if (merging->interpreted->items[merging->next].location)
			vec_push(&merging->merged, merging->interpreted->items[merging->next]);
		merging->last_merged = merging->merged.count;
	}
}

static void take_below(struct merging *merging, uint64_t top)
{
	for (size_t i = merging->next; i < merging->interpreted->count; i++) {
		const struct merge_frame *frame = &merging->interpreted->items[i];

		if (frame->location)
			continue;
		if (!frame_sp_is_below(frame->sp, top))
			return;
		take_until(merging, i + 1);
	}
}

/* Frames that no native one claimed go next to their callees, unless the stack ends before them. */
static void take_rest(struct merging *merging, bool is_complete)
{
	merge_frame_vec *merged = &merging->merged;
	size_t from = is_complete ? merging->last_merged : merged->count;
	scoped_vec merge_frame_vec outer = {};

	if (from < merged->count)
		vec_append(&outer, merged->items + from, merged->count - from);
	merged->count = from;
	take_until(merging, SIZE_MAX);
	vec_append(merged, outer.items, outer.count);
}

void merge_interpreted(const struct interpreter_ops *interpreter, merge_frame_vec *stack,
		       const merge_frame_vec *interpreted, bool is_complete)
{
	struct merging merging = { .interpreter = interpreter, .interpreted = interpreted };
	bool has_anchors = false;
	ssize_t due = 0;

	vec_for_each(frame, interpreted)
		has_anchors |= !frame->location;
	/* The innermost call may have no frame yet, or no name, so matching is from outside. */
	if (is_complete && !has_anchors) {
		due = (ssize_t)interpreted->count;
		vec_for_each(frame, stack)
			due -= is_evaluator(interpreter, frame);
	}
	vec_for_each(frame, stack) {
		/* The thread's entry always stays, even if it is in the interpreter's file. */
		bool is_its_own = frame->interpreter == interpreter &&
				  !(is_complete && frame == &vec_last(stack));

		if (is_own_generated_code(interpreter, stack, frame))
			continue;
		if (!is_its_own || !interpreter->is_plumbing(frame->location->mapping->path ?: "",
							     profile_function_at(frame->location)))
			vec_push(&merging.merged, *frame);
		if (!is_its_own)
			continue;
		if (!merging.next)
			merging.last_merged = merging.merged.count;
		if (has_anchors)
			take_below(&merging, frame->sp);
		else if (is_evaluator(interpreter, frame) && ++due > 0)
			take_until(&merging, due);
	}
	take_rest(&merging, is_complete);
	free(stack->items);
	*stack = merging.merged;
}
