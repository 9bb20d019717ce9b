/* How far a profile can be trusted: what was lost, truncated or left unnamed, and why. */
#pragma once

#include "profile/profile.h"

struct cause {
	const char *reason;
	const char *file; /* NULL where no one file is the cause */
	uint64_t count;
};

typedef VEC(struct cause) cause_vec;

/* Zeroed is empty. It owns its strings, so it can outlive the profiles added to it. */
struct quality {
	const char *event; /* the profiles' */
	uint64_t taken, samples, lost, complete;
	uint64_t frames, named_frames;		/* each weighted by its samples */
	cause_vec losses, truncations, unnamed; /* largest first */
	struct interner strings;
	struct map index;
};

#define scoped_quality scoped(quality_deinit) struct quality

void quality_add(struct quality *quality, const struct profile *profile);
void quality_deinit(struct quality *quality);

/* Rounded down to a tenth, so that 100 means all. It is 100 of nothing. */
double quality_percent(uint64_t part, uint64_t all);
