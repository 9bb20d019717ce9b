#include "capture/aggregate.h"

#include "profile/filter.h"
#include "profile/memory.h"
#include "profile/timeline.h"

/* How long samples wait for a file that is gone to turn up elsewhere. */
#define FILE_PATIENCE (10 * SECOND)

_Static_assert((int)WAIT_THROTTLED == REASON_THROTTLED && (int)WAIT_REASONS == REASONS,
	       "reasons are in the sampler's order");

void aggregate_deinit(struct aggregate *aggregate)
{
	vec_for_each(entry, &aggregate->entries)
		vec_free(&entry->spans);
	vec_free(&aggregate->entries);
	limits_deinit(&aggregate->limits);
	ledger_deinit(&aggregate->ledger);
	profile_destroy(aggregate->profile);
}

void aggregate_add(struct aggregate *aggregate, struct entry entry)
{
	if (!entry.context || !entry.value.count || entry.context->is_rejected) {
		vec_free(&entry.spans);
		return;
	}
	entry.time = clock_now();
	vec_push(&aggregate->entries, entry);
	if (aggregate->options->pids)
		commands_request(&aggregate->parts->commands, (pid_t)entry.key.pid,
				 entry.key.process, entry.context->owner);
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

static bool is_worth_waiting_for(const struct aggregate *aggregate, const struct stack_use *use)
{
	return use->patience == WAIT_FOR_FILES ||
	       deferred_oldest(aggregate->parts->deferred) <= use->time;
}

/*
 * Returns false if the stack is to be waited for; all that it refers to is then kept. It may be
 * missing: a wait's may still be deferred, and one that went to a dead daemon comes again if it
 * recurs.
 */
static bool find_stack(struct aggregate *aggregate, uint64_t id, const struct stack_use *use,
		       const struct profile_stack **found)
{
	struct raw_stack *stack = map_get(&aggregate->parts->stacks, id);

	if (!stack)
		return !is_worth_waiting_for(aggregate, use);
	*found = symbolizer_stack(aggregate->parts->symbolizer, stack, use);
	if (!*found || use->kind != STACK_OF_EVENT) /* a wait may go on, and be counted again */
		stack->epoch = use->epoch;
	return *found;
}

/* The same for the other side of a wait. Where that is missing, the wait goes without. */
static bool find_other(struct aggregate *aggregate, uint64_t id, struct stack_use use,
		       const struct profile_other **found)
{
	struct parts *parts = aggregate->parts;
	struct other_record *record = map_get(&parts->others, id);

	if (!record)
		return true;

	struct context *context =
		task_contexts_find(parts->contexts, record->context.id)
			?: task_contexts_get_or_create(parts->contexts, &record->context, 0);
	char process[COMM_SIZE + 1] = "", thread[COMM_SIZE + 1] = "";
	struct profile_other other = { .kind = OTHER_AHEAD };

	record->epoch = use.epoch;
	context->last_seen = clock_now();
	if (record->stack) {
		use.process = process_ref_of(context, record->pid, record->pid);
		use.kind = STACK_OF_WAKER;
		if (!find_stack(aggregate, record->stack, &use, &other.stack))
			return false;
		if (!other.stack)
			return true;
		other.kind = scheduler_kind_of_waker(other.stack);
	}
	if (other.kind == OTHER_WAKER) {
		other.process = memcpy(process, record->process, COMM_SIZE);
		other.thread = memcpy(thread, record->thread, COMM_SIZE);
		other.pid = record->pid;
		other.tid = record->tid;
	}
	if (other.kind == OTHER_WAKER || other.kind == OTHER_AHEAD)
		other.context = context_as_other(context, aggregate->profile);
	else
		other.stack = NULL;
	*found = profile_other(aggregate->profile, other);
	return true;
}

static struct stack_use use_of(const struct aggregate *aggregate, const struct entry *entry,
			       enum patience patience)
{
	return (struct stack_use){ process_ref_of(entry->context, entry->key.pid, entry->key.pid),
				   entry->time, sampler_phase(aggregate->parts->sampler).epoch,
				   patience, entry->is_wait ? STACK_OF_WAIT : STACK_OF_EVENT };
}

static bool name_site(struct aggregate *aggregate, const struct entry *entry,
		      enum patience patience)
{
	struct stack_use use = use_of(aggregate, entry, patience);
	const struct profile_stack *stack = NULL;
	bool is_ready = find_stack(aggregate, entry->key.stack, &use, &stack);

	ledger_name(&aggregate->ledger, entry->key.other, aggregate->profile, stack);
	return is_ready;
}

static bool find_stacks(struct aggregate *aggregate, const struct entry *entry,
			enum patience patience, struct profile_sample *sample)
{
	struct stack_use use = use_of(aggregate, entry, patience);
	bool is_ready = find_stack(aggregate, entry->key.stack, &use, &sample->stack);

	if (!sample->stack)
		sample->loss = flaw_label(FLAW_STACK_DIED_WITH_DAEMON);
	return find_other(aggregate, entry->key.other, use, &sample->other) && is_ready;
}

static bool publish_sample(struct aggregate *aggregate, const struct entry *entry,
			   enum patience patience)
{
	const struct count_key *key = &entry->key;
	char process[COMM_SIZE + 1] = "", thread[COMM_SIZE + 1] = "";
	struct profile_sample sample = { .count = entry->value.count,
					 .spans = entry->spans,
					 .loss = flaw_label(entry->loss),
					 .wait = entry->is_wait ? REASON_UNKNOWN : REASON_NONE,
					 .cpu_time = entry->is_wait ? 0 : entry->value.time };

	if (entry->kind == ENTRY_STACK && !find_stacks(aggregate, entry, patience, &sample))
		return false;
	sample.context = context_in_profile(entry->context, aggregate->profile);
	if (sample.stack) {
		sample.wait = key->wait % WAIT_REASONS;
		sample.at_least = key->at_least;
		sample.waits = entry->value.waits;
		sample.longest = entry->value.longest;
		sample.process = memcpy(process, key->process, COMM_SIZE);
		sample.thread = memcpy(thread, key->thread, COMM_SIZE);
		sample.pid = aggregate->options->pids ? key->pid : 0;
		sample.tid = aggregate->options->pids ? key->tid : 0;
		sample.command =
			commands_find(&aggregate->parts->commands, (pid_t)sample.pid, process);
	} else {
		sample.other = NULL;
	}
	profile_add_sample(aggregate->profile, sample);
	return true;
}

static bool publish_entry(struct aggregate *aggregate, const struct entry *entry,
			  enum patience patience)
{
	if (entry->kind == ENTRY_STACK || entry->kind == ENTRY_LOST)
		return publish_sample(aggregate, entry, patience);
	if (entry->kind == ENTRY_SITE)
		return name_site(aggregate, entry, patience);

	struct profile *profile = aggregate->profile;
	struct profile_context *context = context_in_profile(entry->context, profile);

	if (entry->kind == ENTRY_QUEUED)
		context->queued_time += entry->value.count * profile->period;
	else if (entry->kind == ENTRY_UNLISTED)
		context->queue_incomplete = true;
	else if (entry->is_wait && profile->has_waits)
		context->waits_taken += entry->value.count;
	else
		context->taken += entry->value.count;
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
				   MIN(patience, patience_at(aggregate, now - entry->time))))) {
			vec_free(&entry->spans);
			continue;
		}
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
	if (event == &event_off_cpu)
		profile->period = MICROSECOND;
	profile->has_waits = event->with_waits && !profile->event;
	profile->has_times = aggregate->options->times;
	profile->has_wakers = aggregate->options->wakers;
	profile->has_held = aggregate->options->memory;
	profile->min_wait = aggregate->options->min_wait;
	timing_read_clocks(&aggregate->clocks, aggregate->parts->sampler);
	profile->start_time = start + aggregate->clocks.own_to_epoch;
	aggregate->profile_start = start;
	symbolizer_begin_profile(aggregate->parts->symbolizer, profile);
	ledger_carry(&aggregate->ledger, profile);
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
	profile->held_grain = aggregate->ledger.sampled_bytes / MAX(aggregate->ledger.samples, 1UL);
	if (!profile->period && runs)
		profile->coarsest_period = taken / runs;
}

/* For a sample that was published before its process's was read. */
static void add_command(const struct aggregate *aggregate, struct profile *profile,
			struct profile_sample *sample)
{
	if (!sample->command && sample->process)
		sample->command =
			profile_string(profile, commands_find(&aggregate->parts->commands,
							      (pid_t)sample->pid, sample->process));
}

struct profile *aggregate_end_profile(struct aggregate *aggregate, uint64_t end)
{
	struct profile *profile = aggregate->profile;

	profile->duration = end - aggregate->profile_start;
	task_contexts_end_profile(aggregate->parts->contexts, profile,
				  aggregate->options->for_table);
	note_sampling(aggregate, profile);
	vec_for_each(sample, &profile->samples)
		add_command(aggregate, profile, *sample);
	vec_for_each(sample, &profile->held)
		add_command(aggregate, profile, *sample);
	profile_join_waits(profile);
	filter_by_names(profile, aggregate->options->selector);
	memory_show(profile);
	aggregate_begin_profile(aggregate, end);
	return profile;
}
