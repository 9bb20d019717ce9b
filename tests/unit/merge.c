/*
 * Stacks are written innermost first, a word for each frame. A frame in an interpreter's file
 * begins with that one's letter and a colon. "@N" is a stack pointer, and by itself an anchor. "|"
 * is the mark of a call, and a frame that begins with "~" is of generated code.
 */
#include "symbolize/merge.h"

#include "base/text.h"
#include "unit.h"

static bool is_plumbing(const char *file, const char *function)
{
	return !function || strcmp(function, "collect") != 0;
}

static const struct interpreter_ops interpreters[] = {
	{ .evaluator = "eval", .generated_prefix = "own", .is_plumbing = is_plumbing },
	{ .evaluator = "execute", .jumps_to_generated_code = true, .is_plumbing = is_plumbing },
};

static merge_frame_vec parse(struct profile *profile, const char *text)
{
	scoped_free char *copy = mem_strdup(text);
	merge_frame_vec frames = {};

	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		char *name = strsep(&word, "@");
		bool is_in_file = *name && name[1] == ':', is_generated = *name == '~';
		const struct interpreter_ops *interpreter =
			is_in_file ? &interpreters[*name - 'a'] : NULL;
		struct profile_line line = { .function = name + (is_in_file ? 2 : is_generated) };
		struct profile_location head = { .mapping = profile_mapping(
							 profile, (struct profile_mapping){}),
						 .code = is_generated ? CODE_JIT : CODE_NATIVE,
						 .line_count = *line.function != '\0' };

		vec_push(&frames,
			 (struct merge_frame){
				 *name && *name != '|' ? profile_location(profile, &head, &line)
						       : NULL,
				 word ? frame_sp(8 * strtoul(word, NULL, 10)) : 0, interpreter,
				 interpreter ? !strcmp(line.function, interpreter->evaluator)
					     : *name == '|' });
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

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		if (!lists[i])
			continue;

		scoped_vec merge_frame_vec list = parse(profile, lists[i]);

		merge_interpreted(&interpreters[i], &stack, &list, is_complete);
	}
	vec_for_each(frame, &stack)
		buffer_printf(&merged, "%s%s", merged.count ? " " : "",
			      profile_function_at(frame->location) ?: "~");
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

TEST(the_frames_of_several_states_are_put_in_the_order_of_their_anchors)
{
	check("a:eval@10 glue a:eval@30 glue a:eval@50 main", true,
	      "tenant @25 callback @5 host @45", NULL, "callback glue tenant glue host main");
}

TEST(marks_of_calls_are_paired_with_the_evaluators_frames)
{
	check("deflate a:eval each a:eval main", true, "squeeze block | iterate run top |", NULL,
	      "deflate squeeze block each iterate run top main");
	check("a:eval each a:eval callback", false, "block | run | top |", NULL,
	      "block each run callback top");
}

TEST(a_callback_that_is_not_running_is_not_shown_as_the_caller_of_its_extension)
{
	check("first a:eval main", true, "block | run top |", NULL, "first run top main");
	check("a:call a:eval main", true, "block | run top |", NULL, "block run top main");
}

TEST(where_marks_and_calls_differ_what_lies_between_two_calls_is_left_out)
{
	check("read a:eval second a:eval a:eval first a:eval main", true, "inner | middle | top |",
	      NULL, "read inner middle top main");
}

TEST(an_interpreters_own_generated_code_is_plumbing_and_that_of_others_is_not)
{
	check("~ a:eval ~own_trampoline a:call a:eval main", true, "inner | top |", NULL,
	      "inner top main");
	check("~ ~kernel ffi a:eval main", true, "top |", NULL, "~ kernel ffi top main");
}

TEST(generated_code_that_the_evaluator_jumps_to_counts_as_its_call)
{
	check("~ b:call sort ~ b:run main", true, NULL, "compare | top |", "compare sort top main");
}

RUN_TESTS(T(the_frames_of_several_states_are_put_in_the_order_of_their_anchors),
	  T(marks_of_calls_are_paired_with_the_evaluators_frames),
	  T(a_callback_that_is_not_running_is_not_shown_as_the_caller_of_its_extension),
	  T(where_marks_and_calls_differ_what_lies_between_two_calls_is_left_out),
	  T(an_interpreters_own_generated_code_is_plumbing_and_that_of_others_is_not),
	  T(generated_code_that_the_evaluator_jumps_to_counts_as_its_call),
	  T(anchors_put_each_run_of_frames_in_place_of_its_call),
	  T(without_anchors_each_call_of_the_evaluator_runs_one_frame_counted_from_outside),
	  T(frames_that_say_something_and_the_threads_entry_stay),
	  T(a_truncated_native_stack_keeps_all_the_interpreters_frames_outside_it),
	  T(two_interpreters_merge_into_one_stack))
