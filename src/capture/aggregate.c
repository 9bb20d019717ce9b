#include "capture/aggregate.h"

#include "profile/filter.h"

/* How long samples wait for a file that is gone to turn up elsewhere. */
#define FILE_PATIENCE (10 * SECOND)

_Static_assert((int)WAIT_THROTTLED == REASON_THROTTLED && (int)WAIT_REASONS == REASONS,
	       "reasons are in the sampler's order");

void aggregate_deinit(struct aggregate *aggregate)
{
	vec_free(&aggregate->entries);
	limits_deinit(&aggregate->limits);
	profile_destroy(aggregate->profile);
}

void aggregate_add(struct aggregate *aggregate, struct entry entry)
{
	entry.time = clock_now();
	if (entry.count && !entry.context->is_rejected)
		vec_push(&aggregate->entries, entry);
}

/* Each step gets the time that the jobs it waits for are allowed. */
static enum patience patience_at(const struct aggregate *aggregate, uint64_t age)
{
	const struct tuning *tuning = &aggregate->options->tuning;
	const uint64_t steps[] = { FILE_PATIENCE, tuning->fetch_seconds * SECOND,
				   tuning->parse_seconds * SECOND, tuning->parse_seconds * SECOND };
	enum patience patience = WAIT_FOR_FILES;

	for (size_t i = 0; i < ARRAY_SIZE(steps) && age > steps[i]; age -= steps[i++])
		patience--;
	return patience;
}

/* Returns false if the entry is to wait. It then keeps all that it refers to. */
static bool find_stack(struct aggregate *aggregate, const struct entry *entry,
		       enum patience patience, struct profile_sample *sample)
{
	struct parts *parts = aggregate->parts;
	struct raw_stack *stack = map_get(&parts->stacks, entry->key.stack);
	struct stack_use use = { process_ref_of(entry->context, entry->key.pid, entry->key.pid),
				 entry->time, sampler_phase(parts->sampler).epoch, patience };

	/* A wait's may still be deferred. One that went to a dead daemon comes again if it recurs.
	 */
	if (!stack) {
		sample->loss = flaw_label(FLAW_STACK_DIED_WITH_DAEMON);
		return patience < WAIT_FOR_FILES && deferred_oldest(parts->deferred) > entry->time;
	}
	sample->stack = symbolizer_stack(parts->symbolizer, stack, &use);
	if (!sample->stack || entry->key.wait) /* a wait may go on, and be counted again */
		stack->epoch = use.epoch;
	return sample->stack;
}

static bool publish_entry(struct aggregate *aggregate, const struct entry *entry,
			  enum patience patience)
{
	struct profile *profile = aggregate->profile;
	char process[COMM_SIZE + 1] = "", thread[COMM_SIZE + 1] = "";
	struct profile_sample sample = { .count = entry->count, .loss = flaw_label(entry->loss) };

	if (entry->kind == ENTRY_STACK && !find_stack(aggregate, entry, patience, &sample))
		return false;
	sample.context = context_in_profile(entry->context, profile);
	if (sample.stack) {
		sample.wait = entry->key.wait % WAIT_REASONS;
		sample.process = memcpy(process, entry->key.process, COMM_SIZE);
		sample.thread = memcpy(thread, entry->key.thread, COMM_SIZE);
		sample.pid = aggregate->options->pids ? entry->key.pid : 0;
	}
	if (entry->kind == ENTRY_TAKEN)
		sample.context->taken += entry->count;
	else if (entry->kind == ENTRY_QUEUED)
		sample.context->queued_time += entry->count * profile->period;
	else if (entry->kind == ENTRY_UNLISTED)
		sample.context->queue_incomplete = true;
	else
		profile_add_sample(profile, sample);
	return true;
}

bool aggregate_publish(struct aggregate *aggregate, uint32_t generation, enum patience patience)
{
	uint64_t now = clock_now();
	bool some_wait = false;
	size_t kept = 0;

	jits_tend(aggregate->parts->jits);
	vec_for_each(entry, &aggregate->entries) {
		bool is_due = (int32_t)(entry->generation - generation) < 0;

		entry->context->last_seen = now;
		if (entry->context->is_rejected ||
		    (is_due &&
		     publish_entry(aggregate, entry,
				   MIN(patience, patience_at(aggregate, now - entry->time)))))
			continue;
		some_wait |= is_due;
		aggregate->entries.items[kept++] = *entry;
	}
	aggregate->entries.count = kept;
	if (some_wait)
		jits_tend(aggregate->parts->jits);
	return some_wait;
}

void aggregate_measure_limits(struct aggregate *aggregate)
{
	if (aggregate->options->for_table)
		limits_measure(&aggregate->limits, aggregate->options->hierarchies,
			       task_contexts_all(aggregate->parts->contexts));
}

void aggregate_begin_profile(struct aggregate *aggregate, uint64_t start)
{
	const struct event *event = aggregate->options->event;
	struct profile *profile = aggregate->profile = profile_create();

	if (event->measure == MEASURE_TIMER)
		profile->period = SECOND / aggregate->options->frequency;
	else
		profile->event = event->name;
	if (event->measure == MEASURE_WAITS)
		profile->period = MICROSECOND;
	profile->start_time = clock_read(CLOCK_REALTIME) - (clock_now() - start);
	aggregate->profile_start = start;
	symbolizer_begin_profile(aggregate->parts->symbolizer, profile);
}

static void note_sampling(struct aggregate *aggregate, struct profile *profile)
{
	const struct sampler *sampler = aggregate->parts->sampler;
	uint64_t runs = sampler_runs(sampler) - aggregate->runs, taken = 0;

	vec_for_each(context, &profile->contexts) {
		(*context)->queue_measured = sampler_counts_queues(sampler);
		taken += (*context)->taken;
	}
	aggregate->runs += runs;
	if (!profile->period && runs)
		profile->coarsest_period = taken / runs;
}

struct profile *aggregate_end_profile(struct aggregate *aggregate, uint64_t end)
{
	struct profile *profile = aggregate->profile;

	profile->duration = end - aggregate->profile_start;
	task_contexts_end_profile(aggregate->parts->contexts, profile,
				  aggregate->options->for_table);
	note_sampling(aggregate, profile);
	filter_by_names(profile, aggregate->options->selector);
	aggregate_begin_profile(aggregate, end);
	return profile;
}
