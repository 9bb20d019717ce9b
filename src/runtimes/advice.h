/*
 * What a runtime's frames say of the program that it runs, and what helps where they say nothing.
 * This is asked of finished profiles, stored ones too, so it goes by names alone.
 */
#pragma once

#include "profile/problems.h"
#include "profile/profile.h"

/* The part that a frame plays. */
enum part {
	PART_NONE,	  /* it is not this runtime's */
	PART_HOST,	  /* it is, and it tells as much as any native function */
	PART_SUPPORT,	  /* it starts the program's code, or works for it */
	PART_GLUE,	  /* a stub or a bytecode handler, which neither tells nor hides anything */
	PART_INTERPRETER, /* it stands where a function of the program should */
};

/* What a frame says of a wait under it. */
enum frame_use {
	USE_OWN,     /* nothing: it is the program's own code */
	USE_LIBRARY, /* nothing */
	USE_SEND,    /* nothing, but on the CPU it sends to a socket */
	USE_SIGNAL,  /* it is not for a lock, though it may be built on one */
	USE_LOCK,
	USE_DISK,
	USE_IDLE, /* it is for work */
	USE_CALL, /* it is in the middle of work, and this frame is the program's own */
};

/* Both are globs. `file` is the mapping's path, or a script's. A function with no name is "". */
struct frame_rule {
	const char *function, *file;
	enum frame_use use;
};

/* Ends the advice for frames of a supported version that were not read. */
#define ONCE_UNWINDER_IS_LOADED                                                                    \
	", but not in its first samples, so a longer run helps unless --tune native-only=1 is set"

/* Each text is a sentence that gives the fix, or says that there is none. Any member may be NULL.
 */
struct advice_ops {
	/* `file` is a base name. `function` is "" for code with no name. */
	enum part (*native_part)(const char *file, const char *function);
	enum part (*generated_part)(const char *function);
	const struct frame_rule
		*frame_rules; /* the first that matches holds; a zeroed one ends them */

	const char *interpreted; /* for frames of PART_INTERPRETER */
	const char *truncated;	 /* for stacks that end in its generated code */
	/*
	 * These come before the problem's own explanation. A runtime that has one for
	 * PROBLEM_NO_MAP compiles the program's functions.
	 */
	const char *problems[PROBLEMS];
};

/* `file` is a base name. `advice` may be NULL. */
enum part advice_part_of(const struct advice_ops *advice, enum profile_code code, const char *file,
			 const char *function);

/* Whether a file's name is one of the stems, perhaps with a version and ".so". NULL ends them. */
bool advice_file_is(const char *file, const char *const *stems);

/* Whether a function is one of these, or a part that the compiler split off. NULL ends them. */
bool advice_function_is_one_of(const char *function, const char *const *names);

/* Whether a function's name starts with one of the prefixes. NULL ends them. */
bool advice_function_is(const char *function, const char *const *prefixes);
