/*
 * A mark follows the frames that one call of the interpreter's evaluator runs. An anchor is an
 * address in that call's native frame. Other marks are paired with the native frames by counting,
 * and where a walk gives no marks, each call runs one frame.
 */
#include "symbolize/merge.h"

#include "base/text.h"

struct merging {
	const struct interpreter_ops *interpreter;
	merge_frame_vec interpreted;
	bool has_anchors, has_calls;
	size_t next;
	ssize_t due;	   /* how many calls' frames go in place of the evaluator's next frame */
	size_t evaluators; /* still to come */
	bool is_unpaired;  /* calls and marks differ, so what lies between two calls has no place */
	merge_frame_vec merged;
	size_t last_merged; /* where the interpreted frames so far end */
};

static bool is_evaluator(const struct merging *merging, const struct merge_frame *frame)
{
	return frame->is_call && frame->interpreter == merging->interpreter;
}

/* ---- Before merging ---- */

/* Lists of several states of one thread come one after another, and their calls may alternate. */
static void sort_by_anchors(const merge_frame_vec *list, merge_frame_vec *sorted)
{
	for (size_t first = 0, last = 0; last < list->count; last++) {
		const struct merge_frame *frame = &list->items[last];
		size_t count = last + 1 - first, at = sorted->count;

		if (frame->location && last + 1 < list->count)
			continue;
		/* It goes after the last anchor that is not above its own. */
		while (!frame->location && at &&
		       (sorted->items[at - 1].location ||
			frame_sp_is_below(frame->sp, sorted->items[at - 1].sp)))
			at--;
		vec_reserve(sorted, count);
		memmove(sorted->items + at + count, sorted->items + at,
			(sorted->count - at) * sizeof(*frame));
		memcpy(sorted->items + at, list->items + first, count * sizeof(*frame));
		sorted->count += count;
		first = last + 1;
	}
}

/* What an interpreter generates runs the same frames as its evaluator, and it calls that itself. */
static bool is_own_generated_code(const struct interpreter_ops *interpreter,
				  const merge_frame_vec *stack, const struct merge_frame *frame)
{
	const struct merge_frame *caller = frame;

	for (; caller < &vec_last(stack) && caller->location->code == CODE_JIT; caller++) {
		const char *name = profile_function_at(caller->location);

		if (name && !(interpreter->generated_prefix &&
			      text_after(name, interpreter->generated_prefix)))
			break;
	}
	return caller != frame && caller->interpreter == interpreter;
}

/* Leaves only a frame that stands for the evaluator's, as plumbing. */
static void drop_own_generated_code(const struct interpreter_ops *interpreter,
				    merge_frame_vec *stack)
{
	size_t kept = 0;

	vec_for_each(frame, stack) {
		if (!is_own_generated_code(interpreter, stack, frame)) {
			stack->items[kept++] = *frame;
		} else if (interpreter->jumps_to_generated_code && frame[1].interpreter &&
			   !frame[1].is_call) {
			stack->items[kept++] =
				(struct merge_frame){ frame->location, 0, interpreter, true };
		}
	}
	stack->count = kept;
}

/* Whether code that is not the interpreter's runs inside the innermost call of its evaluator. */
static bool is_in_extension(const struct merging *merging, const merge_frame_vec *stack)
{
	vec_for_each(frame, stack) {
		if (is_evaluator(merging, frame))
			break;
		if (frame->location->code == CODE_NATIVE &&
		    frame->interpreter != merging->interpreter)
			return true;
	}
	return false;
}

/* The innermost call may have no frame yet, or its frame no call, so pairing is from outside. */
static void pair_calls(struct merging *merging, const merge_frame_vec *stack, bool is_complete)
{
	const merge_frame_vec *list = &merging->interpreted;
	ssize_t spare = 0;

	vec_for_each(frame, list)
		spare += frame->is_call || !merging->has_calls;
	vec_for_each(frame, stack)
		merging->evaluators += is_evaluator(merging, frame);
	spare -= (ssize_t)merging->evaluators;
	merging->due = is_complete ? spare : 0;
	if (!merging->has_calls)
		return;
	merging->is_unpaired = spare < 0 || (is_complete && spare > 1);
	/* An extension has made a frame for its callback, which is not running now. */
	if (merging->due == 1 && merging->evaluators && list->items[1].is_call &&
	    is_in_extension(merging, stack)) {
		merging->next = 2;
		merging->due = 0;
	}
}

/* ---- Merging ---- */

static void take_until(struct merging *merging, size_t end)
{
	for (; merging->next < MIN(end, merging->interpreted.count); merging->next++) {
		if (merging->interpreted.items[merging->next].location)
			vec_push(&merging->merged, merging->interpreted.items[merging->next]);
		merging->last_merged = merging->merged.count;
	}
}

static void take_below(struct merging *merging, uint64_t top)
{
	for (size_t i = merging->next; i < merging->interpreted.count; i++) {
		const struct merge_frame *frame = &merging->interpreted.items[i];

		if (frame->location)
			continue;
		if (!frame_sp_is_below(frame->sp, top))
			return;
		take_until(merging, i + 1);
	}
}

static void take_call(struct merging *merging)
{
	const merge_frame_vec *list = &merging->interpreted;

	merging->evaluators--;
	if (merging->is_unpaired)
		take_until(merging, SIZE_MAX);
	for (merging->due++; merging->due > 0 && merging->next < list->count;) {
		merging->due -= list->items[merging->next].is_call || !merging->has_calls;
		take_until(merging, merging->next + 1);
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

static void merge_frame(struct merging *merging, const struct merge_frame *frame, bool is_its_own)
{
	bool has_place = !merging->is_unpaired || !merging->next || !merging->evaluators;

	if (has_place && (!is_its_own ||
			  !merging->interpreter->is_plumbing(frame->location->mapping->path ?: "",
							     profile_function_at(frame->location))))
		vec_push(&merging->merged, *frame);
	if (!is_its_own)
		return;
	if (!merging->next)
		merging->last_merged = merging->merged.count;
	if (merging->has_anchors)
		take_below(merging, frame->sp);
	else if (is_evaluator(merging, frame))
		take_call(merging);
}

void merge_interpreted(const struct interpreter_ops *interpreter, merge_frame_vec *stack,
		       const merge_frame_vec *interpreted, bool is_complete)
{
	struct merging merging = { .interpreter = interpreter };

	vec_for_each(frame, interpreted) {
		merging.has_anchors |= !frame->location && !frame->is_call;
		merging.has_calls |= frame->is_call;
	}
	sort_by_anchors(interpreted, &merging.interpreted);
	drop_own_generated_code(interpreter, stack);
	if (!merging.has_anchors)
		pair_calls(&merging, stack, is_complete);
	/* The thread's entry always stays, even if it is in the interpreter's file. */
	vec_for_each(frame, stack)
		merge_frame(&merging, frame,
			    frame->interpreter == interpreter &&
				    !(is_complete && frame == &vec_last(stack)));
	take_rest(&merging, is_complete);
	free(merging.interpreted.items);
	free(stack->items);
	*stack = merging.merged;
}
