/* Puts an interpreter's frames where they belong among the native ones, in place of its own. */
#pragma once

#include "profile/profile.h"
#include "runtimes/runtime.h"

struct strand {
	const struct profile_location *location; /* NULL for an anchor */
	uint64_t place;				 /* frame_place() of a native frame or an anchor */
	bool is_interpreters;			 /* a native frame in the interpreter's file */
};

typedef VEC(struct strand) strand_vec;
typedef VEC(const struct profile_location *) location_vec;

/* All are innermost first. `is_whole` is of the native stack. */
void weave(const struct runtime *runtime, const strand_vec *native, const strand_vec *interpreted,
	   bool is_whole, location_vec *woven);
