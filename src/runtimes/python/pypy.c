/* PyPy's frames are not read yet. Its interpreter's own say nothing of the program. */
#include "runtimes/runtime.h"

#include "base/text.h"

static const char cannot_name[] =
	"ctrprof cannot name the functions that PyPy runs yet, and shows the interpreter in their place";

static enum part native_part(const char *file, const char *function)
{
	if (advice_file_is(file, (const char *[]){ "pypy", NULL }) || text_after(file, "libpypy"))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted = cannot_name,
	.problems[PROBLEM_NO_MAP] = cannot_name,
};

const struct runtime pypy_runtime = { .name = "PyPy", .advice = &advice };
