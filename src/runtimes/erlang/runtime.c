/* The BEAM names its code in a perf map and keeps frame pointers, if it is started with a flag. */
#include "runtimes/runtime.h"

#include "base/text.h"

static enum part native_part(const char *file, const char *function)
{
	if (strcmp(file, "beam.smp") != 0)
		return PART_NONE;
	return strcmp(function, "process_main") != 0 ? PART_SUPPORT : PART_INTERPRETER;
}

/* In a perf map, each name starts with a dollar sign. */
static enum part generated_part(const char *function)
{
	return text_after(function + (*function == '$'), "global::") ? PART_GLUE : PART_NONE;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.generated_part = generated_part,
	.interpreted =
		"ctrprof cannot name what Erlang interprets yet: use a build with the JIT, and start it with +JPperf true",
	.truncated =
		"ctrprof cannot follow a stack from Erlang's code back to its scheduler yet; +JPperf true gives the callers within Erlang",
	.problems[PROBLEM_NO_MAP] =
		"start Erlang with +JPperf true, as in ERL_FLAGS, to name its functions",
};

const struct runtime erlang_runtime = { .name = "Erlang", .advice = &advice };
