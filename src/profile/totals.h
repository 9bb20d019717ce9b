/* What became of a profile's samples. */
#pragma once

#include "profile/profile.h"

struct totals {
	uint64_t taken, samples, lost, complete;
};

/* Of its event, and not of any waits beside that. */
struct totals totals_of(const struct profile *profile);
void totals_add_profile(struct totals *totals, const struct profile *profile);

/* Adds to all but `taken`, which is counted apart. */
void totals_add_sample(struct totals *totals, const struct profile_sample *sample);

/* Rounded down to a tenth, so that 100 means all. It is 100 of nothing. */
double totals_percent(uint64_t part, uint64_t all);
