#include "profile/time_options.h"

#include "base/clock.h"
#include "base/values.h"

bool time_bound_parse(struct time_bound *bound, const char *text)
{
	bound->is_offset = *text == '+';
	if (bound->is_offset)
		return value_parse_duration(text + 1, &bound->time);
	return value_parse_time(text, clock_read(CLOCK_REALTIME), &bound->time);
}

bool time_range_parse(struct time_range *range, const char *text)
{
	const char *dots = strstr(text, "..");
	scoped_free char *since = mem_strndup(text, dots ? (size_t)(dots - text) : 0);

	*range = (struct time_range){};
	return dots && (!*since || time_bound_parse(&range->since, since)) &&
	       (!dots[2] || time_bound_parse(&range->until, dots + 2)) && time_range_is_set(range);
}

int time_range_check_order(const struct time_range *range, struct error *err)
{
	const struct time_bound *since = &range->since, *until = &range->until;

	if ((!until->time && !until->is_offset) ||
	    (since->time && since->is_offset != until->is_offset) || since->time < until->time)
		return 0;
	return error_set(
		err,
		"--since must be earlier than --until: 10m is earlier than 5m, and a time of day that is still to come is yesterday's");
}

int time_range_refuse(const char *source, range_vec *covered, struct error *err)
{
	scoped_buffer text = {};

	ranges_join(covered);
	if (covered->count)
		ranges_describe(covered, &text);
	return error_set(err, "%s has nothing in that time range: it covers %s", source,
			 text.items ?: "no time yet");
}
