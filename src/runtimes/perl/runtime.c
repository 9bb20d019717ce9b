/* Perl's frames are not read yet. Its interpreter's own say nothing of the program. */
#include "runtimes/runtime.h"

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "perl", "libperl", NULL };
	static const char *const evaluators[] = { "Perl_runops_", "Perl_pp_", NULL };

	if (advice_file_is(file, files) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted =
		"ctrprof cannot name Perl's subroutines yet, and shows the interpreter in their place",
};

const struct runtime perl_runtime = { .name = "Perl", .advice = &advice };
