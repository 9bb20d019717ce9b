/* PostgreSQL compiles the expressions of slow queries, and names them in a jitdump if told to. */
#include "runtimes/runtime.h"

static enum part native_part(const char *file, const char *function)
{
	return strcmp(file, "postgres") != 0 ? PART_NONE : PART_HOST;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.truncated = "set jit=off in PostgreSQL for complete stacks",
	.problems[PROBLEM_NO_MAP] =
		"start PostgreSQL with jit_profiling_support=on to name the code that it generates",
};

const struct runtime postgres_runtime = { .name = "PostgreSQL", .advice = &advice };
