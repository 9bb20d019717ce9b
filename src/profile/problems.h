/* Why a mapping's code may lack names. */
#pragma once

#include <stdbool.h>

enum problem {
	PROBLEM_UNRECORDED, /* the input does not say */
	/* Of a file: */
	PROBLEM_STRIPPED,
	PROBLEM_NO_SYMBOL,
	PROBLEM_UNPARSED,
	PROBLEM_UNOPENED,
	PROBLEM_LATE,
	PROBLEM_BAD_DEBUG_FILE,
	PROBLEM_UNKNOWN_VERSION,
	/* Of generated code: */
	PROBLEM_NO_MAP,
	PROBLEM_NOT_IN_MAP,
	PROBLEM_NAMES_DROPPED,
	/* Of a runtime that has to be asked for its names: */
	PROBLEM_NOT_ASKED,
	PROBLEM_ATTACH_DISABLED,
	PROBLEM_TOO_OLD_TO_ASK,
	PROBLEM_NO_TMP,
	PROBLEM_ATTACH_REFUSED,
	PROBLEMS,
};

/* What a recording keeps; NULL for PROBLEM_UNRECORDED, which is what any other label gives. */
const char *problem_label(enum problem problem);
enum problem problem_parse(const char *label);

/* For people: the cause and what helps, worded to follow "FILE, which". */
const char *problem_explain(enum problem problem, bool has_build_id);
