#include "profile/choose.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/memory.h"
#include "profile/timeline.h"

static bool has_event(const struct profile *profile, const char *event)
{
	if (!strcmp(event, profile->event ?: EVENT_CPU))
		return true;
	return event_is_time(event) && (profile->has_waits || event_is_wall(profile->event));
}

int profile_check_choice(const struct profile *profile, const struct choice *choice,
			 const char *source, struct error *err)
{
	const char *event = choice_event(choice), *lacking = NULL;

	if (choice->memory && !profile->has_held && (profile->samples.count || profile->duration)) {
		error_format(err, 0, "%s does not have the stacks that hold memory", source);
		error_hint(err, "give --memory to `record`, `start` or `serve`");
		return -1;
	}
	if (!profile->samples.count)
		return 0;
	if (event && !has_event(profile, event)) {
		error_format(err, 0, "%s counts %s, not %s", source, profile_contents(profile),
			     event);
		error_hint(
			err,
			"--wall, --off-cpu and -e choose what is sampled: give them to `record`, `start` or `serve`");
		return -1;
	}
	if (choice->min_wait > profile->min_wait && !profile->has_times)
		lacking = "the lengths of its waits";
	if (choice->wakers && !profile->has_wakers)
		lacking = "wakers";
	if (!lacking)
		return 0;
	error_format(err, 0, "%s does not have %s", source, lacking);
	error_hint(err, "take it again with `record --wall --wakers`, or `start` with those");
	return -1;
}

/* ---- Kinds of sample ---- */

static void count_anew(struct profile *profile)
{
	profile_drop_empty_samples(profile);
	map_deinit(&profile->sample_index);
	vec_for_each(context, &profile->contexts)
		(*context)->taken = (*context)->waits_taken = 0;
	vec_for_each(sample, &profile->samples)
		profile_count_as_taken(profile, *sample);
}

static void keep_cpu(struct profile *profile)
{
	vec_for_each(sample, &profile->samples)
		if ((*sample)->wait)
			(*sample)->count = 0;
	vec_for_each(context, &profile->contexts)
		(*context)->waits_taken = 0;
	profile_drop_empty_samples(profile);
	profile->has_waits = profile->has_wakers = false;
	profile->min_wait = 0;
}

/* A lost sample has no time of its own. */
static void turn_into_time(struct profile_sample *sample, uint64_t period)
{
	sample->count = sample->cpu_time ?: share_of_amount(sample->count, period, MICROSECOND);
	sample->wait = REASON_CPU;
	spans_scale(&sample->spans, sample->count);
}

static void keep_time(struct profile *profile, const char *event)
{
	vec_for_each(entry, &profile->samples) {
		struct profile_sample *sample = *entry;

		if (profile->has_waits && !sample->wait)
			turn_into_time(sample, profile->period);
		if (sample->wait == REASON_CPU && !event_is_wall(event))
			sample->count = 0;
	}
	profile->event = profile_string(profile, event);
	profile->has_waits = false;
	profile->coarsest_period = MAX(profile->coarsest_period, profile->period);
	profile->period = profile->period ? MICROSECOND : 0;
	count_anew(profile);
}

static void keep_memory(struct profile *profile)
{
	profile->event = profile_string(profile, EVENT_MEMORY);
	profile->has_waits = profile->has_wakers = false;
	profile->period = profile->coarsest_period = profile->min_wait = 0;
	memory_show(profile);
}

/* ---- Lengths of waits ---- */

uint64_t profile_min_wait_for(const struct profile *profile, uint64_t wanted)
{
	static const uint64_t steps[] = { 0, 100, 1000, 2000, 5000, 10000, SINGLE_WAIT_LENGTH };

	for (size_t i = 0; wanted > profile->min_wait && i < ARRAY_SIZE(steps); i++)
		if (wanted <= steps[i])
			return steps[i];
	return MAX(wanted, profile->min_wait);
}

bool profile_has_waits_of_unknown_length(const struct profile *profile)
{
	vec_for_each(sample, &profile->samples)
		if ((*sample)->wait && (*sample)->wait < REASONS && !(*sample)->longest)
			return true;
	return false;
}

/* A span's ends are rounded, so it may be up to a millisecond shorter than its wait was. */
static void keep_long_spans(struct profile_sample *sample, uint64_t least)
{
	size_t kept = 0;

	vec_for_each(span, &sample->spans)
		if ((uint64_t)span->before + span->length >= least / 1000)
			sample->spans.items[kept++] = *span;
	sample->spans.count = kept;
	sample_follow_spans(sample);
}

/* The sampler has left out short waits already, but not those that a sweep found in progress. */
static void keep_long_waits(struct profile *profile, uint64_t least)
{
	vec_for_each(entry, &profile->samples) {
		struct profile_sample *sample = *entry;

		if (!sample->wait || sample->wait >= REASONS)
			continue;
		if (sample->at_least >= SINGLE_WAIT_LENGTH)
			keep_long_spans(sample, least);
		else if (least > MAX(sample->at_least, profile->min_wait))
			sample->count = 0;
	}
	profile->min_wait = least;
	count_anew(profile);
}

void profile_choose(struct profile *profile, const struct choice *choice)
{
	const char *event = choice->keeps_all ? choice->event : choice_event(choice);
	uint64_t least = profile_min_wait_for(profile, choice->min_wait);

	if (choice_is_of_memory(choice)) {
		keep_memory(profile);
		return;
	}
	if (least && profile->has_times)
		keep_long_waits(profile, least);
	if (choice->keeps_all && (!event || event_is_wall(event)))
		return;
	if (choice->keeps_all && !choice->memory && !event_is_memory(profile->event)) {
		profile->has_held = false;
		profile->held.count = 0;
	}
	if (!event_is_time(event) && profile->has_waits)
		keep_cpu(profile);
	else if (event_is_time(event) && (profile->has_waits || event_is_wall(profile->event)))
		keep_time(profile, event);
}

/* ---- Processes and threads ---- */

/* An exec gives a process another name, and another command line. */
static uint64_t process_key(const struct profile_context *context, uint64_t pid,
			    const char *process)
{
	return hash_u64(hash_u64(hash_u64(0, map_key(context->host)), pid), map_key(process));
}

static struct profile_context narrow(const struct profile_other *task, const struct map *commands,
				     bool by_thread)
{
	struct profile_context labels = *task->context;

	labels.pid = task->pid;
	labels.command = map_get(commands, process_key(task->context, task->pid, task->process))
				 ?: task->process;
	labels.tid = by_thread ? task->tid : 0;
	labels.thread = by_thread ? task->thread : NULL;
	labels.taken = labels.waits_taken = labels.queued_time = 0;
	labels.is_listed = labels.queue_measured = false;
	return labels;
}

static void split_sample(struct profile *profile, struct profile_sample *sample,
			 const struct map *commands, bool by_thread)
{
	struct profile_other task = { .context = sample->context,
				      .process = sample->process,
				      .thread = sample->thread,
				      .pid = sample->pid,
				      .tid = sample->tid };
	struct profile_context labels = narrow(&task, commands, by_thread);

	if (sample->pid)
		sample->context = profile_join_context(profile, &labels);
	if (!sample->other || !sample->other->pid || !sample->other->context)
		return;
	task = *sample->other;
	labels = narrow(&task, commands, by_thread);
	task.context = profile_labels(profile, &labels);
	sample->other = profile_other(profile, task);
}

void profile_split_tasks(struct profile *profile, const struct grouping *grouping)
{
	scoped_map commands = {};

	if (!grouping_is_by_task(grouping))
		return;
	vec_for_each(context, &profile->contexts) {
		(*context)->is_listed = (*context)->queue_measured = false;
		(*context)->queued_time = 0;
	}
	vec_for_each(sample, &profile->samples)
		if ((*sample)->command)
			map_set(&commands,
				process_key((*sample)->context, (*sample)->pid, (*sample)->process),
				(void *)(*sample)->command);
	vec_for_each(sample, &profile->samples)
		if (!(*sample)->held)
			split_sample(profile, *sample, &commands, grouping->by == BY_THREAD);
	vec_for_each(sample, &profile->held)
		split_sample(profile, *sample, &commands, grouping->by == BY_THREAD);
	count_anew(profile);
}
