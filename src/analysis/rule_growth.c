/* Memory that grows steadily, and when it will reach its limit. */
#include "analysis/memory_evidence.h"
#include "base/clock.h"

#define QUARTERS 4
#define SHORTEST_GROWTH (2 * SECOND)
#define SHORTEST_PART (8 * SECOND) /* of a longer profile */
#define LEAST_GROWTH (4 * MIB)
/* Growth is not carried on for more than this many times the time in which it was seen. */
#define HORIZON 100
/* What counts where no limit is within that. */
#define LEAST_FREE_GROWTH (16 * MIB)
#define FREE_GROWTH_PERCENT 25

static const char *rough_time(struct why *why, double seconds)
{
	scoped_free char *text = seconds < 100	  ? mem_printf("%.0f s", MAX(seconds, 1.0))
				 : seconds < 6000 ? mem_printf("%.0f min", seconds / 60)
						  : mem_printf("%.0f h", seconds / 3600);

	return intern_string(&why->activity.memory, text);
}

struct growth {
	const struct profile_reading *last;
	uint64_t time, bytes;
	double seconds_left; /* 0 with no limit in sight */
};

/* The least that it was in a range. A collected heap rises and falls, and a leak lifts its floor.
 */
static uint64_t floor_in(const reading_vec *series, uint64_t start, uint64_t end)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = MAX(vec_rank(series, start), 1UL) - 1;
	     i < series->count && series->items[i].time <= end; i++)
		least = MIN(least, reading_unreclaimable(&series->items[i]));
	return least;
}

/* Whether the floor rose from each quarter of the time to the next, and to the end. */
static bool grows_steadily(const reading_vec *series, struct growth *growth)
{
	uint64_t floors[QUARTERS + 1], quarter = growth->time / QUARTERS;

	for (int i = 0; i < QUARTERS; i++) {
		uint64_t start = growth->last->time - (QUARTERS - i) * quarter;

		floors[i] = floor_in(series, start, start + quarter);
	}
	floors[QUARTERS] = reading_unreclaimable(growth->last);
	if (floors[QUARTERS - 1] <= floors[0])
		return false;
	growth->bytes = (floors[QUARTERS - 1] - floors[0]) / (QUARTERS - 1) * QUARTERS;
	for (int i = 0; i < QUARTERS; i++)
		if (floors[i + 1] < floors[i] + growth->bytes / QUARTERS / 3)
			return false;
	return growth->bytes >= LEAST_GROWTH;
}

/* Its own page cache is room. Under a pod's limit, what the other containers use is not. */
static bool matters(struct growth *growth)
{
	const struct profile_reading *last = growth->last;
	uint64_t used = MAX(last->limit_usage, last->usage) - last->split[MEMORY_FILE];
	double times = (double)(last->limit - MIN(used, last->limit)) / (double)growth->bytes;

	if (last->limit && times <= HORIZON) {
		growth->seconds_left = MAX(times * clock_seconds(growth->time), 0.1);
		return true;
	}
	return growth->bytes >= LEAST_FREE_GROWTH &&
	       100 * growth->bytes >= FREE_GROWTH_PERCENT * reading_unreclaimable(last);
}

/* In all of the time, or else in its last half, its last quarter, and so on. */
static bool find_growth(const reading_vec *series, struct growth *growth)
{
	const struct profile_reading *last = &vec_last(series);
	uint64_t whole = last->time - series->items[0].time;

	if (!last->is_measured || last->context->removed)
		return false;
	for (uint64_t time = whole; time >= (time == whole ? SHORTEST_GROWTH : SHORTEST_PART);
	     time /= 2) {
		*growth = (struct growth){ .last = last, .time = time };
		if (grows_steadily(series, growth) && matters(growth))
			return true;
	}
	return false;
}

/* What each stack holds beyond what it held earlier, if the profile says that. */
static void list_grown(struct why *why, const struct growth *growth, weighted_path_vec *paths)
{
	scoped_vec weighted_path_vec earlier = {};
	scoped_map by_stack = {};

	memory_list_held(why, growth->last, UINT64_MAX, paths);
	memory_list_held(why, growth->last, growth->last->time - growth->time / 2, &earlier);
	vec_for_each(entry, &earlier) {
		struct weighted_path *same = map_set(&by_stack, path_user_id(entry->path), entry);

		entry->weight += same ? same->weight : 0;
	}
	vec_for_each(entry, paths) {
		struct weighted_path *same = map_get(&by_stack, path_user_id(entry->path));
		uint64_t old = same ? MIN(same->weight, entry->weight) : 0;

		entry->weight -= old;
		if (same)
			same->weight -= old;
	}
}

static void report_growth(struct why *why, struct group *group, const struct growth *growth)
{
	struct finding *finding = finding_add(why, group, CAUSE_MEMORY, 0);
	double seconds = clock_seconds(growth->time);
	const char *rate = why_bytes(why, (uint64_t)((double)growth->bytes * 60 / seconds));
	scoped_vec weighted_path_vec paths = {};

	finding->seconds_left = growth->seconds_left;
	finding->severity = growth->seconds_left > 0;
	if (growth->seconds_left > 0)
		finding_say(
			why, finding,
			"is growing by %s a minute, and at that rate reaches its memory limit in %s",
			rate, rough_time(why, growth->seconds_left));
	else
		finding_say(why, finding, "is growing by %s a minute", rate);
	finding_add_detail(why, finding, "grew", "%s in the last %s", why_bytes(why, growth->bytes),
			   rough_time(why, seconds));
	finding_add_split(why, finding, "holds", growth->last);
	if (growth->last->limit)
		finding_add_limit(why, finding, growth->last);
	list_grown(why, growth, &paths);
	finding_add_heaviest(why, finding, &paths, growth->bytes);
	finding_suggest_memory(why, finding);
}

/* Each of the group's cgroups is looked at alone, and the first that grows is reported. */
void rule_growth(struct why *why, struct group *group)
{
	scoped_vec reading_vec series = {};
	scoped_map seen = {};
	struct growth growth;

	if (group->kills.count)
		return;
	vec_for_each(first, &group->readings) {
		uint64_t key = memory_cgroup_key(first->context);

		if (map_set(&seen, key, first))
			continue;
		series.count = 0;
		vec_push(&series, *first);
		vec_for_each(reading, &group->readings)
			if (reading > first && memory_cgroup_key(reading->context) == key)
				vec_push(&series, *reading);
		if (find_growth(&series, &growth)) {
			report_growth(why, group, &growth);
			return;
		}
	}
}
