/* When to try again after a failure that was not the input's fault. Zeroed, it is due at once. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

/* Most mishaps pass within a minute, so the delay stays short for this many failures. */
#define BACKOFF_QUICK_TRIES 20

struct backoff {
	uint64_t until;
	unsigned int failures;
};

static inline void backoff_fail(struct backoff *backoff)
{
	uint64_t delay = backoff->failures < BACKOFF_QUICK_TRIES
				 ? MIN(100 * MILLISECOND << backoff->failures, 3 * SECOND)
				 : 60 * SECOND;

	backoff->failures++;
	backoff->until = clock_now() + delay;
}

static inline bool backoff_is_due(const struct backoff *backoff)
{
	return !backoff->until || clock_now() >= backoff->until;
}
