/* The causes that have to do with memory: kills, steady growth, and reclaim. */
#include "analysis/rules.h"
#include "base/clock.h"
#include "profile/memory.h"

/* A stack is blamed only if the stacks together explain this much of what is in question. */
#define EXPLAINED_PERCENT 10

#define QUARTERS 4
#define SHORTEST_GROWTH (2 * SECOND)
#define SHORTEST_PART (8 * SECOND) /* of a longer profile */
#define LEAST_GROWTH (4 * MIB)
/* Growth is not carried on for more than this many times the time in which it was seen. */
#define HORIZON 100
/* What counts where no limit is within that. */
#define LEAST_FREE_GROWTH (16 * MIB)
#define FREE_GROWTH_PERCENT 25

#define RECLAIM_PERCENT_OF_WORK 10
#define RECLAIM_PERCENT_OF_LIFE 5
#define AT_LIMIT_PERCENT 85

typedef VEC(struct profile_reading) reading_vec;

static const char *bytes_of(struct why *why, uint64_t bytes)
{
	char text[AMOUNT_TEXT_SIZE];

	return intern_string(&why->activity.memory, profile_format_bytes(bytes, text));
}

static const char *rough_time(struct why *why, double seconds)
{
	scoped_free char *text = seconds < 100	  ? mem_printf("%.0f s", MAX(seconds, 1.0))
				 : seconds < 6000 ? mem_printf("%.0f min", seconds / 60)
						  : mem_printf("%.0f h", seconds / 3600);

	return intern_string(&why->activity.memory, text);
}

static void list_contexts(const struct group *group, struct map *contexts)
{
	vec_for_each(context, &group->contexts)
		map_set(contexts, map_key(*context), (void *)*context);
}

/* In order of time. */
static void list_readings(const struct why *why, const struct group *group, bool kills,
			  reading_vec *readings)
{
	scoped_map contexts = {};

	list_contexts(group, &contexts);
	vec_for_each(reading, &why->activity.profile->readings)
		if (map_get(&contexts, map_key(reading->context)) && !!reading->victim == kills)
			vec_push(readings, *reading);
	vec_sort(readings, vec_compare_first_u64);
}

/* ---- Evidence ---- */

static void add_split(struct why *why, struct finding *finding, const char *label,
		      const struct profile_reading *reading)
{
	static const char *const names[MEMORY_KINDS] = {
		[MEMORY_UNKNOWN] = "of unknown kind", [MEMORY_ANON] = "anonymous",
		[MEMORY_FILE] = "page cache",	      [MEMORY_SHMEM] = "shared or tmpfs",
		[MEMORY_KERNEL] = "kernel",
	};
	scoped_buffer parts = {};

	for (int i = 1; i <= MEMORY_KINDS; i++)
		if (100 * reading->split[i % MEMORY_KINDS] > reading->usage)
			buffer_printf(&parts, "%s%s %s", parts.count ? ", " : ": ",
				      bytes_of(why, reading->split[i % MEMORY_KINDS]),
				      names[i % MEMORY_KINDS]);
	finding->bytes = reading->usage;
	if (reading->usage)
		finding_add_detail(why, finding, label, "%s%s", bytes_of(why, reading->usage),
				   parts.items ?: "");
}

static void add_limit(struct why *why, struct finding *finding,
		      const struct profile_reading *reading)
{
	finding_add_detail(why, finding, "limit", "%s%s%s", bytes_of(why, reading->limit),
			   reading->limit_cgroup ? ", set on " : "", reading->limit_cgroup ?: "");
}

/* What the group held at one moment, but for the page cache, which is given up when memory is
 * short. */
static void list_held(struct why *why, const struct group *group, enum profile_held held,
		      struct range when, weighted_path_vec *paths)
{
	scoped_map contexts = {};

	list_contexts(group, &contexts);
	vec_for_each(entry, &why->activity.profile->held) {
		const struct profile_sample *sample = *entry;

		if (sample->held == held && sample->held_at >= when.start &&
		    sample->held_at <= when.end && sample->kind != MEMORY_FILE &&
		    !memory_is_remainder(sample) && map_get(&contexts, map_key(sample->context)))
			vec_push(paths, (struct weighted_path){
						paths_get(&why->activity.paths, sample->stack),
						sample->count });
	}
}

/* `bytes` is what is to be explained. */
static void add_heaviest(struct why *why, struct finding *finding, const weighted_path_vec *paths,
			 uint64_t bytes)
{
	uint64_t all = paths_weight_below(paths, (struct trace){});
	scoped_vec weighted_path_vec copy = {};
	scoped_buffer text = {};

	if (!why->activity.profile->has_held)
		return;
	vec_append(&copy, paths->items, paths->count);

	struct trace trace = paths_heaviest(&copy);
	const struct step *own = trace_own_step(trace);

	if (own && 100 * all >= EXPLAINED_PERCENT * bytes) {
		finding->stack = trace;
		trace_describe(trace, &text);
		finding_add_detail(
			why, finding, "touched in", "%s (%s)", text.items,
			bytes_of(why, paths_weight_below(paths, trace_to_own_step(trace))));
	}
	if (2 * all < bytes)
		finding_add_detail(
			why, finding, "no stack",
			"%s, which was charged before sampling began or could not be attributed",
			bytes_of(why, bytes - all));
}

/* A source without stacks cannot tell more, but a new run can. */
static void suggest_stacks(struct why *why, struct finding *finding, struct range range)
{
	struct why_options options = why->options;
	bool has_held = why->activity.profile->has_held;

	if (!has_held)
		why->options.source = why->options.range = NULL;
	finding_suggest(why, finding,
			finding->cause == CAUSE_OOM && !why->options.source
				? "flame --memory --wait -d 0"
				: "flame --memory",
			range);
	why->options = options;
}

/* ---- Kills ---- */

/* Of kills that come together, only the first has the stacks. */
static const struct profile_reading *first_of_last_burst(const reading_vec *kills)
{
	const struct profile_reading *first = kills->items;

	vec_for_each(kill, kills)
		if (kill->time - first->time > SECOND)
			first = kill;
	return first;
}

void rule_oom(struct why *why, struct group *group)
{
	scoped_vec weighted_path_vec paths = {};
	scoped_vec reading_vec kills = {};
	char when[CLOCK_TEXT_SIZE];

	list_readings(why, group, true, &kills);
	if (!kills.count)
		return;

	const struct profile_reading *kill = first_of_last_burst(&kills);
	struct finding *finding = finding_add(why, group, CAUSE_OOM, 0);

	if (kills.count == 1)
		finding_say(why, finding, "was killed for memory at %s",
			    clock_format(kill->time, when));
	else
		finding_say(why, finding,
			    "had %zu processes killed for memory, most recently at %s", kills.count,
			    clock_format(kill->time, when));
	vec_for_each(each, &kills)
		vec_push(&finding->times, (struct range){ each->time, each->time });
	finding_add_detail(why, finding, "victim", "%s, pid %lu", kill->victim, kill->victim_pid);
	if (kill->limit)
		add_limit(why, finding, kill);
	else
		finding_add_detail(why, finding, "limit", "none was reached: the machine ran out");
	add_split(why, finding, "held", kill);
	list_held(why, group, HELD_AT_KILL, (struct range){ kill->time, kill->time }, &paths);
	add_heaviest(why, finding, &paths, kill->usage - kill->split[MEMORY_FILE]);
	suggest_stacks(why, finding, (struct range){});
}

/* ---- Growth ---- */

struct growth {
	const struct profile_reading *last;
	uint64_t time, bytes;
	double seconds_left; /* 0 with no limit in sight */
};

static uint64_t unreclaimable(const struct profile_reading *reading)
{
	return reading->usage - reading->split[MEMORY_FILE];
}

/* The least that it was in a range. A collected heap rises and falls, and a leak lifts its floor.
 */
static uint64_t floor_in(const reading_vec *series, uint64_t start, uint64_t end)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = MAX(vec_rank(series, start), 1UL) - 1;
	     i < series->count && series->items[i].time <= end; i++)
		least = MIN(least, unreclaimable(&series->items[i]));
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
	floors[QUARTERS] = unreclaimable(growth->last);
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
	       100 * growth->bytes >= FREE_GROWTH_PERCENT * unreclaimable(last);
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
static void list_grown(struct why *why, const struct group *group, const struct growth *growth,
		       weighted_path_vec *paths)
{
	scoped_vec weighted_path_vec earlier = {};
	scoped_map by_stack = {};

	list_held(why, group, HELD_AT_END, ALL_TIME, paths);
	list_held(why, group, HELD_EARLIER,
		  (struct range){ 0, growth->last->time - growth->time / 2 }, &earlier);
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
	const char *rate = bytes_of(why, (uint64_t)((double)growth->bytes * 60 / seconds));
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
	finding_add_detail(why, finding, "grew", "%s in the last %s", bytes_of(why, growth->bytes),
			   rough_time(why, seconds));
	add_split(why, finding, "holds", growth->last);
	if (growth->last->limit)
		add_limit(why, finding, growth->last);
	list_grown(why, group, growth, &paths);
	add_heaviest(why, finding, &paths, growth->bytes);
	suggest_stacks(why, finding, (struct range){});
}

/* Each of the group's cgroups is looked at alone, and the first that grows is reported. */
void rule_growth(struct why *why, struct group *group)
{
	scoped_vec reading_vec readings = {};
	scoped_vec reading_vec series = {};
	scoped_map seen = {};
	struct growth growth;

	if (group_has_finding(why, group, CAUSE_OOM))
		return;
	list_readings(why, group, false, &readings);
	vec_for_each(first, &readings) {
		uint64_t key = memory_cgroup_key(first->context);

		if (map_set(&seen, key, first))
			continue;
		series.count = 0;
		vec_append(&series, readings.items, readings.count);
		vec_keep_if(reading, &series, memory_cgroup_key(reading->context) == key);
		if (find_growth(&series, &growth)) {
			report_growth(why, group, &growth);
			return;
		}
	}
}

/* ---- Reclaim ---- */

/* In microseconds: its waits for pages of its own to be read back in. */
static uint64_t refault_time(const struct group *group)
{
	uint64_t time = 0;

	for_each_doing(doing, group) if (doing->state == STATE_DISK &&
					 path_has_kernel_frame(doing->path, "handle_mm_fault"))
		time += doing->time;
	return time;
}

void rule_reclaim(struct why *why, struct group *group)
{
	const struct profile_reading *last = NULL;
	scoped_vec reading_vec readings = {};
	scoped_vec weighted_path_vec paths = {};
	uint64_t time = 0;

	list_readings(why, group, false, &readings);
	vec_for_each(reading, &readings) {
		time += reading->reclaim_time / MICROSECOND;
		last = reading->reclaim_time && reading->is_measured ? reading : last;
	}
	if (!time || group_has_finding(why, group, CAUSE_OOM))
		return;

	uint64_t refaults = refault_time(group), working = working_time(group->times);

	time += refaults;
	if (100 * time < RECLAIM_PERCENT_OF_WORK * working ||
	    100 * time < RECLAIM_PERCENT_OF_LIFE * group->life)
		return;

	struct finding *finding = finding_add(why, group, CAUSE_MEMORY, time);
	bool is_at_limit =
		last && last->limit && 100 * last->limit_usage >= AT_LIMIT_PERCENT * last->limit;

	/* Its waits for the disk may be an effect of this, and so come after it. */
	finding->severity += refaults ? 1 : 0;
	finding_say(why, finding, "is %s, and lost %s to reclaim in %s",
		    is_at_limit ? "at its memory limit" : "short of memory",
		    why_duration(why, time), why_duration(why, group->life));
	if (refaults)
		finding_add_detail(why, finding, "refaults",
				   "%s of that in reading its pages back in",
				   why_duration(why, refaults));
	if (is_at_limit)
		add_limit(why, finding, last);
	if (last)
		add_split(why, finding, "holds", last);
	if (last && 2 * unreclaimable(last) > last->usage) {
		list_held(why, group, HELD_AT_END, ALL_TIME, &paths);
		add_heaviest(why, finding, &paths, unreclaimable(last));
	}
	suggest_stacks(why, finding, (struct range){});
}

void memory_describe_earlier_kills(const struct why *why, const struct group *group,
				   struct buffer *text)
{
	scoped_vec reading_vec readings = {};
	uint64_t kills = 0;

	list_readings(why, group, false, &readings);
	vec_for_each(reading, &readings)
		kills = MAX(kills, reading->kills);
	vec_for_each(finding, &why->findings)
		if (finding->group == group && finding->cause == CAUSE_OOM)
			return;
	if (kills)
		buffer_printf(
			text,
			"%s%s had %lu process%s killed for memory at another time, of which only a recorder that ran then can tell.",
			text->count ? " " : "", group->name, kills, kills == 1 ? "" : "es");
}
