/*
 * Stacks are written innermost first, a word for each frame. A frame in an interpreter's file
 * begins with that one's letter and a colon. "@N" is a stack pointer, and by itself an anchor.
 */
#include "symbolize/merge.h"

#include "base/text.h"
#include "unit.h"

static bool is_plumbing(const char *file, const char *function)
{
	return strcmp(function, "collect") != 0;
}

static const struct interpreter_ops interpreters[] = {
	{ .evaluator = "eval", .is_plumbing = is_plumbing },
	{ .evaluator = "execute", .is_plumbing = is_plumbing },
};

static merge_frame_vec parse(struct profile *profile, const char *text)
{
	scoped_free char *copy = mem_strdup(text);
	merge_frame_vec frames = {};

	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		struct profile_location head = { .mapping = profile_mapping(
							 profile, (struct profile_mapping){}),
						 .line_count = 1 };
		char *name = strsep(&word, "@");
		bool is_in_file = *name && name[1] == ':';
		struct profile_line line = { .function = name + (is_in_file ? 2 : 0) };

		vec_push(&frames, (struct merge_frame){
					  *name ? profile_location(profile, &head, &line) : NULL,
					  word ? frame_sp(8 * strtoul(word, NULL, 10)) : 0,
					  is_in_file ? &interpreters[*name - 'a'] : NULL });
	}
	return frames;
}

static void check(const char *native, bool is_complete, const char *first, const char *second,
		  const char *expected)
{
	scoped_profile profile = profile_create();
	scoped_vec merge_frame_vec stack = parse(profile, native);
	const char *lists[] = { first, second };
	scoped_buffer merged = {};

	for (size_t i = 0; i < ARRAY_SIZE(lists) && lists[i]; i++) {
		scoped_vec merge_frame_vec list = parse(profile, lists[i]);

		merge_interpreted(&interpreters[i], &stack, &list, is_complete);
	}
	vec_for_each(frame, &stack)
		buffer_printf(&merged, "%s%s", merged.count ? " " : "",
			      profile_function_at(frame->location));
	assert_string_equal(merged.items, expected);
}

TEST(anchors_put_each_run_of_frames_in_place_of_its_call)
{
	check("memcpy a:call@10 a:eval@20 a:call@30 qsort a:eval@50 a:run@60 main _start", true,
	      "compare @15 inner outer @45", NULL, "memcpy compare qsort inner outer main _start");
}

TEST(without_anchors_each_call_of_the_evaluator_runs_one_frame_counted_from_outside)
{
	check("a:eval qsort a:eval a:eval main", true, "compare inner outer", NULL,
	      "compare qsort inner outer main");
	/* The innermost call has not made its frame yet. */
	check("a:eval qsort a:eval a:eval main", true, "inner outer", NULL,
	      "qsort inner outer main");
}

TEST(frames_that_say_something_and_the_threads_entry_stay)
{
	check("a:collect@5 a:eval@20 a:_start@30", true, "work @15", NULL, "collect work _start");
}

TEST(a_truncated_native_stack_keeps_all_the_interpreters_frames_outside_it)
{
	check("read a:eval@20 callback", false, "inner @15 outer @45", NULL,
	      "read inner callback outer");
}

TEST(two_interpreters_merge_into_one_stack)
{
	check("a:eval@10 glue b:execute@30 glue a:eval@50 main", true, "callee @5 caller @45",
	      "script @25", "callee glue script glue caller main");
}

RUN_TESTS(T(anchors_put_each_run_of_frames_in_place_of_its_call),
	  T(without_anchors_each_call_of_the_evaluator_runs_one_frame_counted_from_outside),
	  T(frames_that_say_something_and_the_threads_entry_stay),
	  T(a_truncated_native_stack_keeps_all_the_interpreters_frames_outside_it),
	  T(two_interpreters_merge_into_one_stack))
