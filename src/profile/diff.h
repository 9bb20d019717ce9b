/*
 * Two profiles side by side. They may be of different builds, pods and rates, so functions are
 * matched by name alone, and counts become shares of one CPU. Bytes become MiB.
 */
#pragma once

#include "base/error.h"
#include "profile/fold.h"

enum {
	BEFORE,
	AFTER,
	SIDES
};

struct diff_counts {
	uint64_t counts[SIDES];
};

struct diff_function {
	const struct folded_frame *frame;
	uint64_t self[SIDES], total[SIDES];
	/* The stacks in which it is the function that changed by the largest factor. */
	uint64_t led[SIDES];
	/* The change that starts in it: in `self` or in `led`. 0 if both are noise. */
	double own_change;
};

struct diff_options {
	bool full_names;
	/* Either of these has AFTER scaled to the amount of work that BEFORE did. */
	const char *relative_to; /* a function that costs the same for the same work, or NULL */
	double requests[SIDES];	 /* or 0 */
};

struct diff {
	/* With no group or process. A stack's count is its width: both sides together. */
	struct folded folded;
	struct map by_name;			   /* its frames */
	VEC(struct diff_counts) sides;		   /* of each stack */
	VEC(struct diff_function) functions;	   /* by their frames' numbers */
	VEC(const struct diff_function *) ranking; /* those where a change starts come first */
	const char *event;			   /* borrowed */
	uint64_t samples[SIDES];
	double weights[SIDES]; /* the percent that one sample is, or the MiB */
	double grain;	       /* how many counts one real sample may have been scaled to */
	double scale_variance; /* relative, of the scale that `relative_to` gave */
	bool is_cpu;	       /* of one CPU; else of the profile, since one of them has no times */
	bool is_scaled;
	struct buffer basis; /* what the figures are, in words */
};

#define scoped_diff scoped(diff_deinit) struct diff

int diff_init(struct diff *diff, const struct profile *const profiles[SIDES],
	      const struct diff_options *options, struct error *err);
void diff_deinit(struct diff *diff);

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

/*
 * With the same total on both sides, what grows makes all else shrink. If that may have happened,
 * this gives the function that shrank most; else NULL.
 */
const struct diff_function *diff_squeezed_function(const struct diff *diff);
