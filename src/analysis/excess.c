/* An incident of a minute would vanish in an hour's average, so a long profile is judged in slices.
 */
#include "analysis/rules.h"
#include "base/clock.h"

/* In milliseconds. The last slice takes what is left over. */
#define SLICE 10000
#define MAX_SLICES 10000
/* In microseconds. Less than this is not worth a word, however short the profile. */
#define LEAST_TIME 100000

enum side {
	PART,
	WORKING,
	SIDES_OF_SHARE,
};

struct slice {
	uint64_t times[SIDES_OF_SHARE];
	uint64_t steps[SIDES_OF_SHARE]; /* what is to be added to it and to all later ones */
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

static void add_part(struct slices *slices, size_t index, struct range own, uint64_t time,
		     enum side side)
{
	slices->all.items[index].times[side] += share_of_amount(
		time, range_overlap(own, range_of(slices, index)), own.end - own.start);
}

/* The slices that a span covers whole are only marked, so that a long one costs no more than a
 * short. */
static void spread(struct slices *slices, const struct doing *doing, enum side side)
{
	if (slices->all.count == 1) {
		slices->all.items[0].times[side] += doing->time;
		return;
	}
	vec_for_each(span, &doing->sample->spans) {
		struct range own = { span->start * MILLISECOND, span_end(span) * MILLISECOND };
		size_t first = slice_at(slices, span->start),
		       last = slice_at(slices, span_end(span));
		uint64_t time = doing_time_in(doing, span);

		add_part(slices, first, own, time, side);
		if (last == first)
			continue;
		add_part(slices, last, own, time, side);

		uint64_t each = share_of_amount(time, slices->length, span->length);

		slices->all.items[first + 1].steps[side] += each;
		slices->all.items[last].steps[side] -= each;
	}
}

static void spread_work(struct slices *slices, const struct group *group)
{
	for_each_doing(doing, group) if (doing->state != STATE_IDLE) spread(slices, doing, WORKING);
}

static void apply_steps(struct slices *slices)
{
	uint64_t level[SIDES_OF_SHARE] = {};

	vec_for_each(slice, &slices->all)
		for (int side = 0; side < SIDES_OF_SHARE; side++)
			slice->times[side] += level[side] += slice->steps[side];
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
	if (threshold.percent_of_work)
		spread_work(&slices, group);
	vec_for_each(doing, doings) {
		spread(&slices, *doing, PART);
		excess->longest = MAX(excess->longest, (*doing)->sample->longest);
	}
	apply_steps(&slices);
	vec_for_each(slice, &slices.all) {
		uint64_t time = slice->times[PART], working = slice->times[WORKING];
		struct range range = range_of(&slices, slice - slices.all.items);
		uint64_t life = MIN(profile_time_within(profile, range) / MICROSECOND, group->life);

		if (time < LEAST_TIME || 100 * time < threshold.percent_of_life * life ||
		    100 * time < threshold.percent_of_work * working)
			continue;
		excess->time += time;
		excess->working += working;
		excess->life += life;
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
