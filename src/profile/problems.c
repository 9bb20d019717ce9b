#include "profile/problems.h"

#include <string.h>

#define NO_MAP "is generated code that no perf map or jitdump names"

/* Recordings keep the labels, so none may change. */
static const struct {
	const char *label;
	const char *explanation;
} problems[PROBLEMS] = {
	[PROBLEM_UNRECORDED] = { NULL,
				 "had no symbols when it was recorded: pass --debug-dir, or set DEBUGINFOD_URLS" },
	[PROBLEM_STRIPPED] = { "stripped",
			       "is stripped: install its debug file, pass --debug-dir, or set DEBUGINFOD_URLS" },
	[PROBLEM_NO_SYMBOL] = { "no symbol",
				"has code that no symbol covers: keep local symbols, and give assembly routines a .type and a .size" },
	[PROBLEM_UNPARSED] = { "not parsed",
			       "could not be parsed: if it is only large, sample with a higher --tune parse-seconds" },
	[PROBLEM_UNOPENED] = { "not opened",
			       "could not be opened: if it is gone, pass a copy with --debug-dir" },
	[PROBLEM_LATE] = { "late", "could not be read in time: sample for longer" },
	[PROBLEM_BAD_DEBUG_FILE] = { "bad debug file",
				     "has only its own symbols, since its debug information could not be read: replace that, or sample with a higher --tune parse-seconds" },
	[PROBLEM_UNKNOWN_VERSION] = { "unknown version",
				      "is a version of its interpreter that ctrprof cannot read yet" },
	[PROBLEM_NO_MAP] = { "no map", NO_MAP ": have its generator write one" },
	[PROBLEM_NOT_IN_MAP] = { "not in map",
				 "is generated code that its process left out of its perf map or jitdump" },
	[PROBLEM_NAMES_DROPPED] = { "names dropped",
				    "is generated code with more names than its container's share of memory: restart the process to shed its old ones" },
	[PROBLEM_NOT_ASKED] = { "not asked", NO_MAP ": pass --jvm-attach when sampling" },
	[PROBLEM_ATTACH_DISABLED] = { "attach disabled",
				      NO_MAP ": its runtime has attaching disabled" },
	[PROBLEM_TOO_OLD_TO_ASK] = { "too old", NO_MAP ": its runtime is too old to write one" },
	[PROBLEM_NO_TMP] = { "no tmp", NO_MAP ": its runtime needs a writable /tmp" },
	[PROBLEM_ATTACH_REFUSED] = { "attach refused",
				     NO_MAP ": its runtime refused to write one" },
};

/* A debug file or a copy is found by build id. */
static const char *const without_build_id[PROBLEMS] = {
	[PROBLEM_UNRECORDED] =
		"had no symbols when it was recorded, and has no build id here: sample it again with its symbols at hand",
	[PROBLEM_STRIPPED] =
		"is stripped and has no build id: sample a build that keeps its symbols",
	[PROBLEM_UNOPENED] = "could not be opened: sample while it is still there",
};

const char *problem_label(enum problem problem)
{
	return problems[problem].label;
}

enum problem problem_parse(const char *label)
{
	for (enum problem problem = PROBLEM_UNRECORDED + 1; problem < PROBLEMS; problem++)
		if (!strcmp(problems[problem].label, label))
			return problem;
	return PROBLEM_UNRECORDED;
}

const char *problem_explain(enum problem problem, bool has_build_id)
{
	const char *special = has_build_id ? NULL : without_build_id[problem];

	return special ?: problems[problem].explanation;
}
