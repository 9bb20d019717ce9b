/* Where a view gets one profile after another. It never learns what is behind this. */
#pragma once

#include <poll.h>

#include "profile/timeline.h"

#define MAX_WATCHED_FDS 4

struct profile_source {
	/* Like poll() with a deadline, but it never fails: true if one of `fds` is ready. */
	bool (*wait)(void *context, struct pollfd *fds, size_t count, uint64_t deadline);
	/* All that happened since the last call. The caller owns it. NULL if no more can come. */
	struct profile *(*take)(void *context);
	void *context;
	/* What it has stored of an earlier time. NULL for a source that stores nothing. */
	struct profile *(*look_back)(void *context, const struct time_range *range,
				     struct error *err);
};
