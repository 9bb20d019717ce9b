/* An incident of a minute would vanish in an hour's average, so a long profile is judged in slices.
 */
#include "analysis/rules.h"
#include "base/clock.h"

/* In milliseconds. The last slice takes what is left over. */
#define SLICE 10000
#define MAX_SLICES 10000
/* In microseconds. Less than this is not worth a word, however short the profile. */
#define LEAST_TIME 100000

struct slice {
	uint64_t time, working;
};

struct slices {
	uint64_t start, length; /* in milliseconds */
	VEC(struct slice) all;
};

static size_t slice_at(const struct slices *slices, uint64_t time)
{
	return MIN((time - MIN(time, slices->start)) / slices->length, slices->all.count - 1);
}

static struct range range_of(const struct slices *slices, size_t index)
{
	uint64_t start = (slices->start + index * slices->length) * MILLISECOND;

	return (struct range){ start, index + 1 < slices->all.count
					      ? start + slices->length * MILLISECOND
					      : UINT64_MAX };
}

static void add_to_slice(struct slice *slice, uint64_t time, bool is_working)
{
	*(is_working ? &slice->working : &slice->time) += time;
}

static void spread(struct slices *slices, const struct doing *doing, bool is_working)
{
	if (slices->all.count == 1) {
		add_to_slice(slices->all.items, doing->time, is_working);
		return;
	}
	vec_for_each(span, &doing->sample->spans) {
		struct range own = { span->start * MILLISECOND, span_end(span) * MILLISECOND };

		for (size_t i = slice_at(slices, span->start);
		     i <= slice_at(slices, span_end(span)); i++)
			add_to_slice(&slices->all.items[i],
				     share_of_amount(doing_time_in(doing, span),
						     range_overlap(own, range_of(slices, i)),
						     own.end - own.start),
				     is_working);
	}
}

static void free_slices(struct slices *slices)
{
	vec_free(&slices->all);
}

bool excess_measure(const struct why *why, const struct group *group, const doing_vec *doings,
		    struct threshold threshold, struct excess *excess)
{
	const struct profile *profile = why->activity.profile;
	struct range extent = profile_extent(profile);
	uint64_t length = (extent.end - extent.start) / MILLISECOND;
	scoped(free_slices) struct slices slices = { .start = extent.start / MILLISECOND,
						     .length = MAX(length / MAX_SLICES, SLICE) };
	size_t affected = 0;

	*excess = (struct excess){};
	if (!doings->count)
		return false;
	do
		vec_push(&slices.all, (struct slice){});
	while (profile->has_times && slices.all.count < length / slices.length);
	for_each_doing(doing, group) if (doing->state != STATE_IDLE) spread(&slices, doing, true);
	vec_for_each(doing, doings) {
		spread(&slices, *doing, false);
		excess->longest = MAX(excess->longest, (*doing)->sample->longest);
	}
	vec_for_each(slice, &slices.all) {
		struct range range = range_of(&slices, slice - slices.all.items);
		uint64_t life = MIN(profile_time_within(profile, range) / MICROSECOND, group->life);

		if (slice->time < LEAST_TIME ||
		    100 * slice->time < threshold.percent_of_life * life ||
		    100 * slice->time < threshold.percent_of_work * slice->working)
			continue;
		excess->time += slice->time;
		excess->working += slice->working;
		excess->when.start = excess->when.start ?: range.start;
		excess->when.end = MIN(range.end, extent.end);
		affected++;
	}
	if (affected == slices.all.count)
		excess->when = (struct range){};
	return affected;
}

void doings_in_state(const struct group *group, enum state state, doing_vec *doings)
{
	vec_for_each(thread, &group->threads)
		vec_for_each(doing, &(*thread)->doings)
			if ((*doing)->state == state)
				vec_push(doings, *doing);
}

struct trace doings_heaviest(const doing_vec *doings)
{
	scoped_vec weighted_path_vec paths = {};

	vec_for_each(doing, doings)
		vec_push(&paths, (struct weighted_path){ (*doing)->path, (*doing)->time });
	return paths_heaviest(&paths);
}
