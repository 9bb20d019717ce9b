/* Ruby's frames are not read yet. Its interpreter's own say nothing of the program. */
#include "runtimes/runtime.h"

static const char cannot_name[] =
	"ctrprof cannot name Ruby's methods yet, and shows the interpreter in their place";

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "ruby", "libruby", NULL };
	static const char *const evaluators[] = { "rb_vm_exec", "vm_exec_core", NULL };

	if (advice_file_is(file, files) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted = cannot_name,
	.problems[PROBLEM_NO_MAP] = cannot_name,
};

const struct runtime ruby_runtime = { .name = "Ruby", .advice = &advice };
