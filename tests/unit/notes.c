#include "analysis/notes.h"
#include "base/clock.h"
#include "profile/flaws.h"
#include "profile/pprof.h"
#include "unit.h"

#define START "app:_start|libc.so.6:__libc_start_main|libc.so.6:|"

/*
 * `frames` is outermost first, split at '|'. Each is FILE:FUNCTION, where the function may be
 * empty. The problem is that of all its files.
 */
struct example {
	const char *process, *frames;
	enum problem problem;
	enum flaw truncation;
	double named;
	const char *note; /* a part of one; NULL if there must be none */
};

static const struct profile_location *location_of(struct profile *profile, char *frame,
						  enum problem problem)
{
	const char *file = strsep(&frame, ":");
	struct profile_location head = {
		.mapping = profile_mapping(profile,
					   (struct profile_mapping){ file, "b1d0", problem, 0 }),
		.code = !strcmp(file, "[kernel]")			      ? CODE_KERNEL
			: !strcmp(file, "[jit]") || !strcmp(file, "[python]") ? CODE_JIT
									      : CODE_NATIVE,
		.line_count = *frame != '\0',
	};

	head.offset = head.function_offset = head.code == CODE_NATIVE ? 0x1a40 : 0;
	return profile_location(profile, &head, &(struct profile_line){ .function = frame });
}

static void add(struct profile *profile, const char *container, const struct example *example,
		uint64_t count)
{
	const struct profile_location *locations[32];
	scoped_free char *copy = mem_strdup(example->frames);
	size_t at = ARRAY_SIZE(locations);

	for (char *rest = copy, *frame; (frame = strsep(&rest, "|"));)
		locations[--at] = location_of(profile, frame, example->problem);
	profile_add_sample(
		profile, (struct profile_sample){
				 .context = profile_join_context(
					 profile, &(struct profile_context){ .name = container }),
				 .stack = profile_stack(profile, flaw_label(example->truncation),
							locations + at, ARRAY_SIZE(locations) - at),
				 .process = example->process,
				 .count = count });
}

static void check_profile(const struct profile *profile, double named, const char *wanted)
{
	scoped_quality quality = {};
	scoped_notes notes = {};
	scoped_buffer all = {};

	quality_add(&quality, profile);
	notes_init(&notes, &quality, quality_of_group(&quality, "app"));
	vec_for_each(note, &notes)
		buffer_printf(&all, "%s\n", note->text);

	const char *got = all.items ?: "no note";

	if (wanted ? !strstr(got, wanted) : notes.count)
		fail_msg("expected %s, and got %s", wanted ?: "no note", got);
	if (wanted && !strstr(wanted, "--debug-dir") && strstr(got, "--debug-dir"))
		fail_msg("debug files would not help: %s", got);
	assert_float_equal(tally_named_percent(quality_of_group(&quality, "app")), named, 0.01);
}

/* Its recording must be judged the same. */
static void check(const struct profile *profile, double named, const char *wanted)
{
	scoped_buffer bytes = {};
	struct error err;

	check_profile(profile, named, wanted);
	pprof_write_plain(profile, &bytes);

	scoped_profile stored = pprof_read(bytes.items, bytes.count, "file", &err);

	check_profile(stored, named, wanted);
}

static void check_examples(const struct example *examples, size_t count)
{
	static const struct example busy = { .process = "busy",
					     .frames = START "busy:main|busy:work" };

	for (const struct example *example = examples; example < examples + count; example++) {
		scoped_profile profile = profile_create();

		add(profile, "busy", &busy, 1000000);
		add(profile, "app", example, 100);
		check(profile, example->named, example->note);
	}
}

TEST(only_user_frames_past_the_start_of_a_thread_count)
{
	static const struct example examples[] = {
		{ "app", START "app:main|app:work", PROBLEM_STRIPPED, FLAW_NONE, 100, NULL },
		{ "app", START "app:|libc.so.6:read|[kernel]:a|[kernel]:b|[kernel]:c",
		  PROBLEM_STRIPPED, FLAW_NONE, 50,
		  "50.0% of frames are unnamed in app, which is stripped: install its debug file, pass --debug-dir" },
		{ "app", START "app:main|libc.so.6:", PROBLEM_UNRECORDED, FLAW_NONE, 50,
		  "libc.so.6, which had no symbols when it was recorded: pass --debug-dir" },
		{ "app", START "app:main|libc.so.6:time|[vdso]:", PROBLEM_STRIPPED, FLAW_NONE, 100,
		  NULL },
		{ "kworker", "[kernel]:kthread|[kernel]:work", PROBLEM_NO_SYMBOL, FLAW_NONE, 100,
		  NULL },
	};

	check_examples(examples, ARRAY_SIZE(examples));
}

TEST(an_interpreters_own_frames_are_no_names)
{
	static const struct example examples[] = {
		{ "puma", START "ruby3.1:main|libruby-3.1.so.3.1.2:rb_yield|libruby-3.1.so.3.1.2:",
		  PROBLEM_STRIPPED, FLAW_NONE, 0, "Ruby's methods are named for" },
		{ "ruby", START "ruby:main|libz.so.1:deflate", PROBLEM_STRIPPED, FLAW_NONE, 50,
		  "Ruby's methods are named for" },
		{ "ruby", START "ruby:main|[ruby]:Cart#total|libruby.so.3.4:gc_start",
		  PROBLEM_STRIPPED, FLAW_NONE, 100, NULL },
		{ "php-fpm8.2", START "php-fpm8.2:|php-fpm8.2:execute_ex", PROBLEM_UNRECORDED,
		  FLAW_NONE, 0, "PHP's functions are named for" },
		{ "perl", START "perl:main|perl:Perl_pp_add", PROBLEM_STRIPPED, FLAW_NONE, 0,
		  "Perl's subroutines are named for" },
		{ "redis", START "redis:evalCommand|redis:luaV_execute", PROBLEM_NO_SYMBOL,
		  FLAW_NONE, 50, "Lua's functions are named only for" },
		{ "pypy3", START "libpypy3.9-c.so:|[jit]:", PROBLEM_UNRECORDED, FLAW_NONE, 0,
		  "that PyPy runs" },
		{ "job.sh", START "bash:main|bash:", PROBLEM_STRIPPED, FLAW_NONE, 0,
		  "in bash, which is an interpreter" },
		{ "python2",
		  START "python2.7:Py_Main|python2.7:PyEval_EvalFrameEx|python2.7:int_add",
		  PROBLEM_UNKNOWN_VERSION, FLAW_NONE, 0, "this version of Python" },
		{ "python3", START "python3:_PyEval_EvalFrameDefault|python3:", PROBLEM_STRIPPED,
		  FLAW_NONE, 0, "native-only" },
		{ "python3", START "[python]:main|[python]:work|python3:gc_collect_main",
		  PROBLEM_STRIPPED, FLAW_NONE, 100, NULL },
		{ "java",
		  START
		  "libjvm.so:JavaCalls::call_helper|[jit]:StubRoutines (1)|[jit]:Interpreter|[jit]:Report.price|[jit]:vtable stub",
		  PROBLEM_NO_SYMBOL, FLAW_NONE, 50, "that a JVM interprets" },
		{ "node",
		  START
		  "node:node::Start|node:Builtins_InterpreterEntryTrampoline|node:Builtins_AddHandler",
		  PROBLEM_NO_SYMBOL, FLAW_NONE, 0, "--interpreted-frames-native-stack" },
		{ "node", START "node:node::Start|[jit]:leaf|node:Builtins_AddHandler",
		  PROBLEM_NO_SYMBOL, FLAW_NONE, 100, NULL },
		/* These only have similar names. */
		{ "perls", START "perls:main|lua-server:serve|libRblas.so:dgemm", PROBLEM_NO_SYMBOL,
		  FLAW_NONE, 100, NULL },
	};

	check_examples(examples, ARRAY_SIZE(examples));
}

TEST(generated_code_gets_its_runtimes_advice_also_where_the_cause_was_not_recorded)
{
	static const struct example examples[] = {
		{ "app", START "app:main|[jit]:", PROBLEM_UNRECORDED, FLAW_NONE, 50,
		  "no perf map or jitdump" },
		{ "app", START "[jit]:main|[jit]:", PROBLEM_UNRECORDED, FLAW_NONE, 50,
		  "left out of its perf map" },
		{ "api", START "libnode.so.108:|[jit]:|libnode.so.108:", PROBLEM_UNRECORDED,
		  FLAW_NONE, 0, "--perf-basic-prof" },
		{ "api", START "libcoreclr.so:|[jit]:", PROBLEM_UNRECORDED, FLAW_NONE, 0,
		  "DOTNET_PerfMapEnabled=1" },
		{ "postgres", START "postgres:ExecScan|[jit]:", PROBLEM_NO_MAP, FLAW_NONE, 50,
		  "jit_profiling_support=on" },
		{ "postgres", "[jit]:evalexpr_0_1", PROBLEM_NO_MAP, FLAW_NO_UNWIND_DATA, 100,
		  "jit=off" },
		{ "beam.smp", "[jit]:", PROBLEM_UNRECORDED, FLAW_NO_UNWIND_DATA, 0,
		  "start Erlang with +JPperf true" },
		{ "java", "[jit]:", PROBLEM_UNRECORDED, FLAW_NO_JIT_FRAME_POINTERS, 0,
		  "with --jvm-attach" },
		{ "java", "[jit]:", PROBLEM_NO_TMP, FLAW_NO_JIT_FRAME_POINTERS, 0,
		  "without a writable /tmp" },
		{ "java", "[jit]:Cart.total", PROBLEM_NO_MAP, FLAW_NO_JIT_FRAME_POINTERS, 100,
		  "start its JVM with -XX:+PreserveFramePointer" },
		{ "app", "[jit]:work", PROBLEM_NO_MAP, FLAW_NO_UNWIND_DATA, 100,
		  "have its generator keep frame pointers" },
		{ "python3", "[python]:main|libx.so:mix", PROBLEM_NO_SYMBOL, FLAW_BAD_FRAME, 100,
		  "truncated in libx.so: inconsistent frame" },
		{ "app", "libx.so:mix", PROBLEM_NO_SYMBOL, FLAW_NO_UNWIND_DATA, 100,
		  "truncated in libx.so: no unwind data" },
	};

	check_examples(examples, ARRAY_SIZE(examples));
}

TEST(a_stack_that_shows_no_runtime_has_that_of_its_process)
{
	scoped_profile profile = profile_create();

	add(profile, "app", &(struct example){ .process = "nginx", .frames = "[jit]:" }, 99);
	add(profile, "app",
	    &(struct example){ .process = "nginx", .frames = "libluajit-5.1.so.2:lua_pcall" }, 1);
	check(profile, 0, "Lua's functions are named only for LuaJIT");
}

TEST(a_handful_of_samples_or_a_small_share_gets_no_note)
{
	static const struct example bare = {
		.process = "app", .frames = "app:", .problem = PROBLEM_NO_SYMBOL
	};
	scoped_profile profile = profile_create();

	add(profile, "app", &bare, 9);
	check(profile, 0, NULL);
	add(profile, "app", &bare, 1);
	check(profile, 0, "unnamed in app");
	add(profile, "app", &(struct example){ .process = "app", .frames = "app:main" }, 240);
	check(profile, 96, NULL);
}

TEST(counts_that_are_not_samples_take_more)
{
	static const struct example bare = {
		.process = "app", .frames = "app:", .problem = PROBLEM_NO_SYMBOL
	};
	scoped_profile profile = profile_create();

	profile->event = EVENT_OFF_CPU;
	profile->period = MICROSECOND;
	add(profile, "app", &bare, 50000);
	check(profile, 0, NULL);
	add(profile, "app", &bare, 50000);
	check(profile, 0, "unnamed in app");
}

TEST(every_cause_is_explained_and_found_by_its_label)
{
	for (enum flaw flaw = FLAW_NONE + 1; flaw < FLAWS; flaw++) {
		assert_int_equal(flaw_parse(flaw_label(flaw)), flaw);
		assert_string_not_equal(flaw_explain(flaw_label(flaw)), flaw_label(flaw));
	}
	for (enum problem problem = PROBLEM_UNRECORDED + 1; problem < PROBLEMS; problem++) {
		assert_int_equal(problem_parse(problem_label(problem)), problem);
		assert_non_null(problem_explain(problem, false));
	}
	assert_int_equal(problem_parse("of a later release"), PROBLEM_UNRECORDED);
}

RUN_TESTS(T(only_user_frames_past_the_start_of_a_thread_count),
	  T(an_interpreters_own_frames_are_no_names),
	  T(generated_code_gets_its_runtimes_advice_also_where_the_cause_was_not_recorded),
	  T(a_stack_that_shows_no_runtime_has_that_of_its_process),
	  T(a_handful_of_samples_or_a_small_share_gets_no_note),
	  T(counts_that_are_not_samples_take_more),
	  T(every_cause_is_explained_and_found_by_its_label))
