/* Where a view gets one profile after another. It never learns what is behind this. */
#pragma once

#include <poll.h>

#include "profile/profile.h"

#define MAX_WATCHED_FDS 4

struct profile_source {
	/* Like poll() with a deadline, but it never fails: true if one of `fds` is ready. */
	bool (*wait)(void *context, struct pollfd *fds, size_t count, uint64_t deadline);
	/* All that happened since the last call. The caller owns it. NULL if no more can come. */
	struct profile *(*take)(void *context);
	void *context;
};
