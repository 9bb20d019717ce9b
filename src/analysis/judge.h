/*
 * Judges one stack: which of its frames tell what code ran, and why the others do not.
 *
 * A frame is named if it has a name and is not an interpreter standing in for the program's own
 * function. Frames that would be the same whatever the program did are not counted at all:
 * - the kernel's
 * - the C library's start of a process or thread
 * - a runtime's own that lead to the program's code, and its stubs
 *
 * Only the profile is looked at, so a live run, its recording and a recorder are judged alike.
 */
#pragma once

#include "profile/profile.h"

/* Why something is missing, and what helps. The strings are constants or the profile's. */
struct reason {
	const char *text;
	const char *file; /* NULL where no one file is the cause */
	bool is_sentence; /* `text` stands alone; else it completes a sentence about the shortfall
			   */
};

struct judgement {
	uint64_t frames;	    /* that count */
	bool is_kernel_only;	    /* then those are the kernel's */
	VEC(struct reason) unnamed; /* for each of them that is */
	struct reason truncation;   /* with no text if the stack is complete */
};

struct judge;

/* It borrows the profile. */
struct judge *judge_create(const struct profile *profile);
void judge_destroy(struct judge *judge);

/* For one of that profile's samples that is not lost. Borrowed until the next call. */
const struct judgement *judge_sample(struct judge *judge, const struct profile_sample *sample);
