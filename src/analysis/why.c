#include "analysis/rules.h"
#include "base/clock.h"
#include "profile/choose.h"
#include "profile/merge.h"

/* In microseconds, and of working time. */
#define LEAST_BLIND_TIME 500000
#define BLIND_PERCENT 10

static const char *const cause_names[CAUSES] = {
	[CAUSE_OOM] = "oom",
	[CAUSE_MEMORY] = "memory",
	[CAUSE_THROTTLED] = "throttled",
	[CAUSE_NEIGHBOUR] = "neighbour",
	[CAUSE_LOCK] = "lock",
	[CAUSE_IO] = "io",
	[CAUSE_STALL] = "stall",
	[CAUSE_CPU] = "cpu",
};

static void (*const rules[])(struct why *, struct group *) = {
	rule_oom,  rule_growth, rule_reclaim,	     rule_throttled, rule_neighbour,
	rule_lock, rule_io,	rule_blocking_calls, rule_bursts,    rule_cpu,
};

const char *why_cause_name(enum why_cause cause)
{
	return cause_names[cause];
}

/* A lock whose holder waits for the disk or a CPU is an effect of that, and so comes after it. */
static void put_causes_first(struct why *why)
{
	static const enum state states[CAUSES] = { [CAUSE_THROTTLED] = STATE_THROTTLED,
						   [CAUSE_NEIGHBOUR] = STATE_QUEUED,
						   [CAUSE_IO] = STATE_DISK };

	vec_for_each(lock, &why->findings) {
		if (lock->cause != CAUSE_LOCK || lock->holder_state < STATE_DISK)
			continue;
		vec_for_each(finding, &why->findings)
			if (finding->group == lock->holder &&
			    states[finding->cause] == lock->holder_state)
				finding->severity += lock->severity;
	}
}

/* A kill comes first. A busy CPU may be just what is wanted, so any other cause comes before it. */
static int by_severity(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->cause == CAUSE_OOM, a->cause == CAUSE_OOM) ?:
	       COMPARE(a->cause == CAUSE_CPU, b->cause == CAUSE_CPU) ?: COMPARE(b->severity, a->severity) ?:
	       COMPARE(b->time, a->time) ?: strcmp(a->text, b->text);
}

int why_check_profile(const struct profile *profile, struct error *err)
{
	if (!profile->samples.count || (event_is_memory(profile->event) && profile->duration))
		return 0;
	if (profile->event && !event_is_time(profile->event) && !event_is_memory(profile->event))
		return error_set(err, "`why` reads CPU time, waits and memory, and this counts %s",
				 profile->event);
	if (!profile->duration || !profile->period)
		return error_set(
			err,
			"`why` must know how long the samples took, which folded text never says: give it a file from `ctrprof record`");
	return 0;
}

static bool is_wanted(const struct why *why, const struct group *group)
{
	return !why->options.group || !strcmp(why->options.group, group->name);
}

void why_init(struct why *why, const struct profile *profile, const struct why_options *options)
{
	*why = (struct why){ .options = *options };
	if (grouping_is_by_task(&options->style.grouping)) {
		profile = why->owned = profile_copy(profile);

		profile_split_tasks(why->owned, &options->style.grouping);
	}
	activity_init(&why->activity, profile, &options->style);
	vec_for_each(group, &why->activity.groups)
		for (size_t i = 0;
		     (*group)->life && is_wanted(why, *group) && i < ARRAY_SIZE(rules); i++)
			rules[i](why, *group);
	put_causes_first(why);
	vec_sort(&why->findings, by_severity);
}

void why_deinit(struct why *why)
{
	vec_for_each(finding, &why->findings) {
		vec_free(&finding->details);
		vec_free(&finding->times);
	}
	vec_free(&why->findings);
	if (why->activity.profile)
		activity_deinit(&why->activity);
	profile_destroy(why->owned);
}

/* Whether the selection had no thread at all. An idle one would have waits. */
static bool saw_nothing(const struct why *why)
{
	const struct profile *profile = why->activity.profile;

	return why->activity.has_waits && !profile->samples.count && !profile->readings.count;
}

const char *why_without_findings(const struct why *why)
{
	return saw_nothing(why) ? "Nothing that is selected was running." : "Nothing stands out.";
}

void why_describe_checks(const struct why *why, struct buffer *text)
{
	const struct activity *activity = &why->activity;
	size_t groups = 0, threads = 0;

	if (event_is_memory(activity->profile->event)) {
		buffer_printf(text, "Checked %.1f s for OOM kills, growing memory and reclaim.",
			      clock_seconds(activity->profile->duration));
		return;
	}

	vec_for_each(group, &activity->groups) {
		groups += is_wanted(why, *group) && (*group)->threads.count;
		threads += is_wanted(why, *group) ? (*group)->threads.count : 0;
	}
	buffer_printf(
		text,
		"Checked %zu thread%s in %zu %s%s over %.1f s for CPU limits, busy neighbours",
		threads, threads == 1 ? "" : "s", groups,
		grouping_is_by_task(&activity->grouping) ? "group"
							 : grouping_name(&activity->grouping),
		groups == 1 ? "" : "s", clock_seconds(activity->profile->duration));
	if (activity->profile->readings.count)
		buffer_add_string(text, ", memory");
	if (activity->has_waits)
		buffer_add_string(text, ", locks, disk waits");
	if (activity->profile->has_times)
		buffer_add_string(text, !activity->has_cpu    ? ", long pauses"
					: activity->has_waits ? ", stalls"
							      : ", CPU bursts");
	buffer_add_string(text, activity->has_cpu ? " and threads that use a whole CPU." : ".");
}

/* A sleep with no user frames is taken to be idle, which it may not have been. */
static void describe_blind_spot(const struct why *why, struct buffer *text)
{
	uint64_t unknown = 0, working = 0;

	vec_for_each(group, &why->activity.groups) {
		working += working_time((*group)->times);
		for_each_doing(doing, *group) if (doing->state == STATE_IDLE &&
						  doing->path->hint != USE_IDLE &&
						  doing->path->is_truncated &&
						  doing->path->user_depth <= 1) unknown +=
			doing->time;
	}
	if (unknown >= LEAST_BLIND_TIME && 100 * unknown >= BLIND_PERCENT * working)
		buffer_printf(
			text,
			"%s%.1f s of sleeps have no stack, and were taken to be idle: -v says why.",
			text->count ? " " : "", clock_seconds(unknown * MICROSECOND));
}

void why_describe_gaps(const struct why *why, struct buffer *text)
{
	const struct activity *activity = &why->activity;
	const char *lacking = NULL;

	if (event_is_memory(activity->profile->event))
		lacking = "CPU time or waits, so only memory was checked";
	else if (!activity->has_waits)
		lacking = "waits, so locks, disks and blocking calls were not checked";
	else if (!activity->has_cpu)
		lacking = "CPU time, so busy threads and bursts were not checked";
	else if (!activity->profile->has_wakers)
		lacking = "wakers, so nothing says who holds a lock or takes the CPU";
	else if (activity->profile->min_wait)
		lacking =
			"short waits, so frequent ones were not checked and few threads pass for quick";
	if (lacking && activity->profile->samples.count)
		buffer_printf(text, "These samples have no %s: take them with --wall --wakers.",
			      lacking);
	if (saw_nothing(why) && !why->options.source)
		buffer_add_string(
			text,
			"If it has ended, only a recorder that ran then can tell why: see `ctrprof start`.");
	describe_blind_spot(why, text);
	vec_for_each(group, &activity->groups)
		if (is_wanted(why, *group))
			memory_describe_earlier_kills(*group, text);
}
