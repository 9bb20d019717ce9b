/* What a stack says of its thread: where the program's own code is, and what kind of wait it is. */
#pragma once

#include "profile/fold.h"
#include "runtimes/advice.h"

struct step {
	const struct folded_frame *frame;
	uint64_t id; /* of the path up to and including this frame */
	enum frame_use use;
	bool is_script;	     /* interpreted or generated code */
	bool is_interpreter; /* its name shows that it runs a script */
	bool is_named;
};

/* A stack, from its root. */
struct path {
	size_t depth, user_depth; /* with the kernel's frames, and without */
	/* USE_LOCK, USE_DISK, USE_IDLE or USE_CALL if its frames' names say so; else USE_OWN. */
	enum frame_use hint;
	bool is_truncated, has_script, has_interpreter, is_sending;
	struct step steps[];
};

/* The first frames of a path. Zeroed is none. */
struct trace {
	const struct path *path;
	size_t depth;
};

struct paths {
	struct folded folded;
	struct fold_style style;
	struct folder *folder;
	struct map by_stack, by_location;
};

void paths_init(struct paths *paths, const struct fold_style *style);
void paths_deinit(struct paths *paths);

/* It lives as long as `paths`. */
const struct path *paths_get(struct paths *paths, const struct profile_stack *stack);

static inline struct trace trace_of(const struct path *path)
{
	return (struct trace){ path, path ? path->depth : 0 };
}

/* The same for paths that differ only in the kernel. */
static inline uint64_t path_user_id(const struct path *path)
{
	return path->user_depth ? path->steps[path->user_depth - 1].id : 0;
}

/* Whether the name of one of its kernel frames has that in it. */
bool path_has_kernel_frame(const struct path *path, const char *part);

/* The innermost frame of the program's own code, or the nearest to that. NULL if it has none. */
const struct step *trace_own_step(struct trace trace);

/* The trace up to and including that frame. */
struct trace trace_to_own_step(struct trace trace);

/* Appends that frame and its nearest callers, as "lookup < handle_request < worker". */
void trace_describe(struct trace trace, struct buffer *text);

struct weighted_path {
	const struct path *path;
	uint64_t weight;
};

typedef VEC(struct weighted_path) weighted_path_vec;

/* Follows the heaviest callee from the root, for as long as one stands out. It reorders `paths`. */
struct trace paths_heaviest(weighted_path_vec *paths);

/* Of those that begin with the trace. */
uint64_t paths_weight_below(const weighted_path_vec *paths, struct trace trace);
