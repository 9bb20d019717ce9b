/* Merges an interpreter's frames in among the native ones, in place of its own plumbing. */
#pragma once

#include "profile/profile.h"
#include "runtimes/runtime.h"

struct merge_frame {
	const struct profile_location *location;   /* NULL for a mark */
	uint64_t sp;				   /* frame_sp() of a native frame or an anchor */
	const struct interpreter_ops *interpreter; /* whose file a native frame is in; or NULL */
	bool is_call; /* of the evaluator: its native frame, or an OBJECT_CALL */
};

typedef VEC(struct merge_frame) merge_frame_vec;

/*
 * Both are innermost first, and `stack` is replaced. `is_complete` is of the native stack. Another
 * interpreter's frames may have been merged in before.
 */
void merge_interpreted(const struct interpreter_ops *interpreter, merge_frame_vec *stack,
		       const merge_frame_vec *interpreted, bool is_complete);
