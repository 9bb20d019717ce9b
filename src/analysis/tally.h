/* How much of some samples was lost, truncated or left unnamed, and why. */
#pragma once

#include "analysis/judge.h"
#include "profile/totals.h"

enum shortfall {
	SHORTFALL_LOST,
	SHORTFALL_TRUNCATED,
	SHORTFALL_UNNAMED,
	SHORTFALLS,
};

struct cause {
	struct reason reason;
	uint64_t count; /* of frames for SHORTFALL_UNNAMED, else of samples */
	uint64_t samples;
	const struct profile_sample *last; /* that was added to `samples` */
};

/* Frames are weighted by their samples. */
struct shortfall_tally {
	uint64_t count, all; /* in the unit of its causes */
	uint64_t samples;
	VEC(struct cause) causes; /* largest first */
	struct map index;
};

/* Zeroed is empty. */
struct tally {
	struct totals totals;
	struct shortfall_tally shortfalls[SHORTFALLS];
	/* The frames of stacks that have no user frames. They count only if no stack has any. */
	struct shortfall_tally kernel;
	struct interner strings;
};

/* `judgement` is NULL for a lost sample. */
void tally_add(struct tally *tally, const struct profile_sample *sample,
	       const struct judgement *judgement);

/* Call it after a profile's samples, before the tally is read and while that profile lives. */
void tally_settle(struct tally *tally);
void tally_deinit(struct tally *tally);

const struct shortfall_tally *tally_shortfall(const struct tally *tally, enum shortfall shortfall);
double tally_complete_percent(const struct tally *tally);
double tally_named_percent(const struct tally *tally);
