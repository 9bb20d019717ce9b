#include "profile/totals.h"

void totals_add_sample(struct totals *totals, const struct profile_sample *sample)
{
	*(sample->stack ? &totals->samples : &totals->lost) += sample->count;
	if (sample->stack && !sample->stack->truncation)
		totals->complete += sample->count;
}

void totals_add_profile(struct totals *totals, const struct profile *profile)
{
	vec_for_each(context, &profile->contexts)
		totals->taken += (*context)->taken;
	vec_for_each(sample, &profile->samples)
		if (!profile_is_side_wait(profile, *sample))
			totals_add_sample(totals, *sample);
}

struct totals totals_of(const struct profile *profile)
{
	struct totals totals = {};

	totals_add_profile(&totals, profile);
	return totals;
}

double totals_percent(uint64_t part, uint64_t all)
{
	uint64_t tenths = all ? (uint64_t)((__uint128_t)part * 1000 / all) : 1000;

	return (double)tenths / 10;
}
