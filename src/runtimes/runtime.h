/*
 * What userspace must know of a language whose frames the sampler walks. A new one needs a detector
 * in object/interpreter.c, a step in bpf/interpreted_step.h, and one of these.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "shared.h"

struct runtime {
	const char *path; /* of the mapping that its frames are in */
	/* The line of a frame's position, from the table in a code record; 0 if it is unknown. */
	uint64_t (*line_at)(unsigned int version, struct cursor table, uint64_t first_line,
			    uint64_t position);
	/* Whether this version's names lack their scopes, and how to get those from the source. */
	bool (*needs_source)(unsigned int version);
	bool (*qualify)(const char *source, const char *name, uint64_t line,
			struct buffer *qualified);
	/* For versions whose walk gives no anchors: each call of this runs one frame. */
	const char *evaluator;
	/* Whether a native frame of the interpreter's file says nothing. `function` may be NULL. */
	bool (*is_plumbing)(const char *file, const char *function);
};

extern const struct runtime python_runtime;

/* NULL if there is none. */
static inline const struct runtime *runtime_of(uint32_t kind)
{
	return kind == INTERPRETER_PYTHON ? &python_runtime : NULL;
}
