/* The causes that have to do with getting a CPU, and the disk's, which is as plain. */
#include "analysis/rules.h"
#include "base/clock.h"

static const struct threshold throttled_threshold = { .percent_of_work = 10, .percent_of_life = 2 };
static const struct threshold queued_threshold = { .percent_of_work = 25, .percent_of_life = 5 };
static const struct threshold disk_threshold = { .percent_of_work = 20, .percent_of_life = 5 };
static const struct threshold busy_threshold = { .percent_of_life = 90 };
/* Threads that wait behind their own kind. */
static const struct threshold crowded_threshold = { .percent_of_work = 50, .percent_of_life = 100 };

/* In microseconds. Shorter waits for a CPU are the price of any wake-up. */
#define LEAST_QUEUE_WAIT 1000
/* Of two that share a CPU, the one that uses much less is no cause of the other's waits. */
#define NEIGHBOUR_CPU_PERCENT 80

#define LEAST_BUSY_TIME 500000

static struct trace hottest_of(const struct group *group)
{
	scoped_vec doing_vec doings = {};

	doings_in_state(group, STATE_CPU, &doings);
	return doings_heaviest(&doings);
}

/* With no waits in the profile, there are still the totals that top shows. */
static bool judge_total(const struct group *group, uint64_t time, struct threshold threshold,
			struct excess *excess)
{
	*excess = (struct excess){ .time = time, .working = time + group->times[STATE_CPU] };
	return time && group->times[STATE_CPU] &&
	       100 * time >= threshold.percent_of_work * excess->working &&
	       100 * time >= threshold.percent_of_life * group->life;
}

/* ---- Throttling ---- */

static const struct profile_limit *limit_of(const struct group *group)
{
	const struct profile_limit *limit = &group->context->limit;

	vec_for_each(context, &group->contexts)
		if ((*context)->limit.throttled_time > limit->throttled_time || !limit->cgroup)
			limit = &(*context)->limit;
	return limit;
}

void rule_throttled(struct why *why, struct group *group)
{
	const struct profile_limit *limit = limit_of(group);
	scoped_vec doing_vec doings = {};
	struct excess excess;

	doings_in_state(group, STATE_THROTTLED, &doings);
	if (why->activity.has_waits
		    ? !excess_measure(why, group, &doings, throttled_threshold, &excess)
		    : !judge_total(group, limit->throttled_time / MICROSECOND, throttled_threshold,
				   &excess))
		return;

	struct finding *finding = finding_add(why, group, CAUSE_THROTTLED, excess.time);

	finding_say_excess(why, finding, "was held back by its CPU limit", &excess);
	if (limit->cpus > 0)
		finding_add_detail(why, finding, "limit",
				   "%.2f CPUs, used up in %lu%% of its periods", limit->cpus,
				   share_of_amount(100, limit->throttled_periods, limit->periods));
	finding_add_stack(why, finding, "running in",
			  group->times[STATE_CPU] ? hottest_of(group) : doings_heaviest(&doings));
	finding_suggest(why, finding, why->activity.has_cpu ? "flame" : "flame --off-cpu",
			excess.when);
}

/* ---- Neighbours ---- */

static bool is_behind_own(struct why *why, const struct doing *doing)
{
	const struct profile_other *other = doing->sample->other;
	const struct profile_context *own = doing->sample->context;

	return (other->context->container_cgroup == own->container_cgroup &&
		own->container_cgroup) ||
	       !strcmp(why_group_of(why, other), doing->thread->group->name);
}

/* Sorts the group's waits for a CPU by who had it. With no wakers, that is taken to be others. */
static void list_queued(struct why *why, const struct group *group, doing_vec *behind_others,
			doing_vec *behind_own)
{
	const struct profile *profile = why->activity.profile;
	scoped_vec doing_vec doings = {};

	doings_in_state(group, STATE_QUEUED, &doings);
	vec_for_each(entry, &doings) {
		const struct profile_sample *sample = (*entry)->sample;
		bool is_known = sample->other && sample->other->context;

		if ((sample->longest && profile->has_times &&
		     sample->at_least < LEAST_QUEUE_WAIT) ||
		    (profile->has_wakers && !is_known))
			continue;
		if (is_known && is_behind_own(why, *entry))
			vec_push(behind_own, *entry);
		else
			vec_push(behind_others, *entry);
	}
}

struct rival {
	const char *name;
	uint64_t time;
};

static struct rival find_rival(struct why *why, const doing_vec *doings, uint64_t *all)
{
	struct rival *most = &(struct rival){};
	scoped_interner memory = {};
	scoped_map rivals = {};

	vec_for_each(doing, doings) {
		const struct profile_other *other = (*doing)->sample->other;

		*all += (*doing)->time;
		if (!other || !other->context)
			continue;

		const char *name = why_group_of(why, other);
		struct rival *rival =
			map_get(&rivals, map_key(name)) ?: interner_alloc(&memory, sizeof(*rival));

		map_set(&rivals, map_key(name), rival);
		rival->name = name;
		rival->time += (*doing)->time;
		most = rival->time > most->time ? rival : most;
	}
	return *most;
}

/* In a range, or with an empty one in all. A thread that was hardly ever queued may be left out. */
static uint64_t cpu_time_in(const struct group *group, struct range range, bool only_queued)
{
	uint64_t time = 0;

	for_each_doing(doing, group)
	{
		const uint64_t *times = doing->thread->times;

		if (doing->state != STATE_CPU ||
		    (only_queued &&
		     times[STATE_QUEUED] < group->times[STATE_QUEUED] / group->threads.count / 2))
			continue;
		time += range.end ? 0 : doing->time;
		vec_for_each(span, &doing->sample->spans)
			if (span->start * MILLISECOND >= range.start &&
			    span->start * MILLISECOND < range.end)
				time += doing_time_in(doing, span);
	}
	return time;
}

static uint64_t sampled_queue_time(const struct group *group)
{
	uint64_t time = 0;

	vec_for_each(context, &group->contexts)
		time += (*context)->queued_time / MICROSECOND;
	return time;
}

static void add_rival(struct why *why, struct finding *finding, struct rival rival, uint64_t all)
{
	const struct group *group = activity_group(&why->activity, rival.name);
	bool is_selected = group && group->threads.count;
	scoped_buffer where = {};

	finding->other = rival.name;
	if (is_selected)
		finding->other_stack = hottest_of(group);
	buffer_add_string(&where, !is_selected		       ? "; it is outside the selection"
				  : finding->other_stack.depth ? "; it runs "
							       : "");
	if (finding->other_stack.depth)
		trace_describe(finding->other_stack, &where);
	finding_add_detail(why, finding, "behind", "%s, for %lu%% of that%s", rival.name,
			   share_of_amount(100, rival.time, all), where.items);
}

void rule_neighbour(struct why *why, struct group *group)
{
	scoped_vec doing_vec doings = {};
	scoped_vec doing_vec behind_own = {};
	struct excess excess;
	uint64_t all = 0;

	list_queued(why, group, &doings, &behind_own);
	if (why->activity.has_waits
		    ? !excess_measure(why, group, &doings, queued_threshold, &excess)
		    : !judge_total(group, sampled_queue_time(group), queued_threshold, &excess))
		return;

	struct rival rival = find_rival(why, &doings, &all);
	const struct group *other = rival.name ? activity_group(&why->activity, rival.name) : NULL;

	if (other && other->threads.count && 2 * rival.time > all &&
	    100 * cpu_time_in(other, excess.when, false) <
		    NEIGHBOUR_CPU_PERCENT * cpu_time_in(group, excess.when, true))
		return;

	struct finding *finding = finding_add(why, group, CAUSE_NEIGHBOUR, excess.time);

	finding_say_excess(why, finding,
			   rival.name ? "waited for a CPU that others had" : "waited for a CPU",
			   &excess);
	finding_add_stack(why, finding, "running in",
			  group->times[STATE_CPU] ? hottest_of(group) : doings_heaviest(&doings));
	if (rival.name)
		add_rival(why, finding, rival, all);
	if (why->activity.profile->has_wakers)
		finding_suggest(why, finding, "flame --off-cpu --wakers", excess.when);
	else
		finding_suggest(why, finding, "top", excess.when);
}

/* ---- The disk ---- */

void rule_io(struct why *why, struct group *group)
{
	scoped_vec doing_vec doings = {};
	struct excess excess;

	doings_in_state(group, STATE_DISK, &doings);
	if (!excess_measure(why, group, &doings, disk_threshold, &excess))
		return;

	struct finding *finding = finding_add(why, group, CAUSE_IO, excess.time);
	struct trace trace = doings_heaviest(&doings);

	finding_say_excess(why, finding, "waited for a disk", &excess);
	finding_add_stack(why, finding, "waiting in", trace);
	if (trace.depth && trace.depth >= trace.path->user_depth && trace.path->user_depth &&
	    trace.path->steps[trace.path->user_depth - 1].is_named)
		finding_add_detail(why, finding, "call", "%s",
				   trace.path->steps[trace.path->user_depth - 1].frame->name);
	finding_suggest(why, finding, "flame --off-cpu", excess.when);
}

/* ---- Busy threads ---- */

static void report_crowd(struct why *why, struct group *group)
{
	scoped_vec doing_vec behind_others = {};
	scoped_vec doing_vec doings = {};
	struct excess excess;

	list_queued(why, group, &behind_others, &doings);
	if (group_has_finding(why, group, CAUSE_THROTTLED) ||
	    !excess_measure(why, group, &doings, crowded_threshold, &excess))
		return;

	struct finding *finding = finding_add(why, group, CAUSE_CPU, excess.time);

	finding_say_excess(why, finding,
			   "has more busy threads than CPUs: they waited for each other", &excess);
	finding_add_stack(why, finding, "running in", hottest_of(group));
	finding_suggest(why, finding, "flame", excess.when);
}

struct busy {
	const struct profile_sample *first;
	size_t threads;
	doing_vec doings;
	struct excess sum;
};

static void add_if_busy(struct why *why, const struct thread *thread, struct busy *busy)
{
	scoped_vec doing_vec own = {};
	struct excess excess;

	vec_for_each(doing, &thread->doings)
		if ((*doing)->state == STATE_CPU)
			vec_push(&own, *doing);
	if (thread->times[STATE_CPU] < LEAST_BUSY_TIME ||
	    !excess_measure(why, thread->group, &own, busy_threshold, &excess))
		return;
	if (!busy->threads++) {
		busy->first = thread->sample;
		busy->sum.when = excess.when;
	} else if (busy->sum.when.end) {
		busy->sum.when =
			excess.when.end
				? (struct range){ MIN(excess.when.start, busy->sum.when.start),
						  MAX(excess.when.end, busy->sum.when.end) }
				: excess.when;
	}
	busy->sum.time += excess.time;
	busy->sum.life += excess.life;
	vec_append(&busy->doings, own.items, own.count);
}

void rule_cpu(struct why *why, struct group *group)
{
	struct busy busy = {};

	vec_for_each(thread, &group->threads)
		add_if_busy(why, *thread, &busy);
	if (!busy.threads) {
		report_crowd(why, group);
		return;
	}

	struct finding *finding = finding_add(why, group, CAUSE_CPU, busy.sum.time);
	uint64_t percent = share_of_amount(100, busy.sum.time, busy.sum.life);

	/* Without tids, all threads of one name have passed for one. */
	if (!busy.first->tid)
		finding_say(why, finding, "uses %lu%% of a CPU in %s", percent * busy.threads,
			    busy.first->process ?: "one process");
	else if (busy.threads > 1)
		finding_say(why, finding, "has %zu threads that each use %lu%% of a CPU",
			    busy.threads, percent);
	else
		finding_say(why, finding, "uses %lu%% of a CPU in one thread (%s)", percent,
			    why_task(why, busy.first->pid, busy.first->tid));
	finding_add_when(why, finding, busy.sum.when);
	finding_add_stack(why, finding, "running in", doings_heaviest(&busy.doings));
	finding_suggest(why, finding, "flame", busy.sum.when);
	vec_free(&busy.doings);
}
