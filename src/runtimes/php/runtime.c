/* PHP's frames are not read yet. Its interpreter's own say nothing of the program. */
#include "runtimes/runtime.h"

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "php", "php-fpm", "php-cgi", "libphp", "lsphp", NULL };
	static const char *const evaluators[] = { "zend_execute", "ZEND_", NULL };

	if (advice_file_is(file, files) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted =
		"ctrprof cannot name PHP's functions yet, and shows the interpreter in their place",
	.truncated = "set opcache.jit=off and pcre.jit=0 for complete stacks through PHP",
	.problems[PROBLEM_NO_MAP] =
		"set opcache.jit_debug=0x10 to name what PHP compiles, other than regular expressions",
};

const struct runtime php_runtime = { .name = "PHP", .advice = &advice };
