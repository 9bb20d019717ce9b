/*
 * Two profiles side by side. They may be of different builds, pods and rates, so functions are
 * matched by name alone, and counts become shares of one CPU. Bytes become MiB.
 */
#pragma once

#include "profile/fold.h"

enum {
	BEFORE,
	AFTER,
	SIDES
};

struct diff_stack {
	const struct folded_frame *const *frames; /* with no group or process */
	size_t depth;
	uint64_t counts[SIDES];
};

struct diff_function {
	const struct folded_frame *frame;
	uint64_t self[SIDES], total[SIDES];
};

struct diff {
	struct interner pool;
	VEC(struct diff_stack) stacks;	     /* sorted frame by frame */
	VEC(struct diff_function) functions; /* by the size of the change in `self` */
	const char *event;		     /* borrowed */
	uint64_t samples[SIDES];
	double weights[SIDES]; /* the percent that one sample is, or the MiB */
	double grain;	       /* how many counts one real sample may have been scaled to */
	bool is_cpu;	       /* of one CPU; else of the profile, since one of them has no times */
};

#define scoped_diff scoped(diff_deinit) struct diff

void diff_init(struct diff *diff, const struct profile *const profiles[SIDES], bool full_names);
void diff_deinit(struct diff *diff);

/* What the percentages are of. */
static inline const char *diff_basis(const struct diff *diff)
{
	if (event_is_memory(diff->event))
		return "MiB held";
	return !diff->is_cpu ? "each profile's samples"
	       : diff->event ? "one thread's time"
			     : "one CPU";
}

static inline double diff_percent(const struct diff *diff, const uint64_t counts[SIDES], int side)
{
	return (double)counts[side] * diff->weights[side];
}

static inline double diff_change(const struct diff *diff, const uint64_t counts[SIDES])
{
	return diff_percent(diff, counts, AFTER) - diff_percent(diff, counts, BEFORE);
}

/* Whether chance alone could give the change: it is within three standard deviations. */
bool diff_is_noise(const struct diff *diff, const uint64_t counts[SIDES]);
