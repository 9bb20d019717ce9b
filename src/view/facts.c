#include "view/facts.h"

#include "base/clock.h"

void facts_of_memory(const struct profile *profile, struct buffer *facts)
{
	char when[CLOCK_TEXT_SIZE], amount[AMOUNT_TEXT_SIZE];
	uint64_t all = 0, latest = 0;
	struct totals with_stack = {};
	scoped_vec sample_vec shown = {};
	bool has_kill = false;

	memory_list_shown(profile, &shown);
	vec_for_each(sample, &shown) {
		all += (*sample)->count;
		latest = MAX(latest, (*sample)->held_at);
		has_kill |= (*sample)->held == HELD_AT_KILL;
		if (!memory_is_remainder(*sample))
			totals_add_sample(&with_stack, *sample);
	}
	if (latest)
		buffer_printf(facts, "%s · ", clock_format(latest, when));
	buffer_printf(
		facts,
		"%s held%s, by who first touched it · %.1f%% with no stack · %.1f%% truncated",
		profile_format_bytes(all, amount),
		has_kill ? " (at the kill, where there was one)" : "",
		100 - totals_percent(with_stack.samples, all),
		100 - totals_percent(with_stack.complete, with_stack.samples));
}

void facts_of_samples(const struct profile *profile, const char *event, struct totals totals,
		      struct buffer *facts)
{
	char when[CLOCK_TEXT_SIZE], amount[AMOUNT_TEXT_SIZE];

	if (profile->start_time)
		buffer_printf(facts, "%s · ", clock_format(profile->start_time, when));
	if (profile->duration)
		buffer_printf(facts, "%.1f s ", clock_seconds(profile->duration));
	if (profile->period && !event)
		buffer_printf(facts, "at %.0f Hz ", 1 / clock_seconds(profile->period));
	buffer_printf(facts, "%s%s%s · %.1f%% lost · %.1f%% truncated",
		      profile->duration ? "· " : "",
		      profile_format_amount(event, totals.samples, amount),
		      event_is_time(event) ? " of threads' time" : "",
		      100 - totals_percent(totals.samples, totals.samples + totals.lost),
		      100 - totals_percent(totals.complete, totals.samples));
}
