/* Shells and other interpreters of which ctrprof knows only that they hide their scripts. */
#include "runtimes/runtime.h"

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "bash",  "dash",	"zsh",	"ksh",	 "gawk",     "mawk",
					     "tclsh", "libtcl", "libR", "guile", "libguile", NULL };

	if (advice_file_is(file, files))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const struct advice_ops advice = { .native_part = native_part };

const struct runtime scripts_runtime = { .name = "scripts", .advice = &advice };
