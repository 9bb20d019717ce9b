#include "profile/merge.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/input.h"
#include "profile/memory.h"
#include "profile/timeline.h"

/* Carries what each count loses to rounding into the next, so that the total stays right. */
struct scale {
	uint64_t from, to, carried;
};

static uint64_t scaled(struct scale *scale, uint64_t count)
{
	if (!scale->from || !scale->to)
		return count;

	__uint128_t time = (__uint128_t)count * scale->from + scale->carried;

	scale->carried = time % scale->to;
	return time / scale->to;
}

static void refine(struct profile *sum, uint64_t period)
{
	struct scale counts = { sum->period, period, period / 2 }, taken = counts;

	vec_for_each(sample, &sum->samples) {
		if ((*sample)->wait)
			continue;
		(*sample)->count = scaled(&counts, (*sample)->count);
		spans_scale(&(*sample)->spans, (*sample)->count);
	}
	vec_for_each(context, &sum->contexts)
		(*context)->taken = scaled(&taken, (*context)->taken);
	sum->period = period;
}

static const struct profile_location *copy_location(struct merger *merger, struct map *copies,
						    const struct profile_location *location)
{
	const struct profile_location *copy = map_get(copies, map_key(location));

	if (!copy && merger->relocate)
		copy = merger->relocate(merger->data, merger->sum, location);
	if (!copy) {
		struct profile_location head = *location;

		head.mapping = profile_mapping(merger->sum, *location->mapping);
		copy = profile_location(merger->sum, &head, location->lines);
	}
	map_set(copies, map_key(location), (void *)copy);
	return copy;
}

static const struct profile_stack *copy_stack(struct merger *merger, struct map *copies,
					      const struct profile_stack *stack)
{
	scoped_vec VEC(const struct profile_location *) locations = {};

	if (!stack)
		return NULL;
	for (size_t i = 0; i < stack->depth; i++)
		vec_push(&locations, copy_location(merger, copies, stack->locations[i]));
	return profile_stack(merger->sum, stack->truncation, locations.items, locations.count);
}

const struct profile_stack *profile_copy_stack(struct profile *profile, struct map *copies,
					       const struct profile_stack *stack)
{
	return copy_stack(&(struct merger){ .sum = profile }, copies, stack);
}

static const struct profile_other *copy_other(struct merger *merger, struct map *copies,
					      const struct profile_other *other)
{
	if (!other || map_get(copies, map_key(other)))
		return map_get(copies, map_key(other));

	struct profile_other copy = *other;

	copy.context = other->context ? profile_labels(merger->sum, other->context) : NULL;
	copy.stack = copy_stack(merger, copies, other->stack);
	map_set(copies, map_key(other), (void *)profile_other(merger->sum, copy));
	return map_get(copies, map_key(other));
}

/* What one limit did, over all the profiles so far. */
struct limit_total {
	size_t last_added; /* it stands on every context under it, but counts once in each profile
			    */
	uint64_t periods, throttled_periods, throttled_time;
};

static struct limit_total *total_for(struct merger *merger, const struct profile_context *context)
{
	uint64_t key =
		hash_u64(hash_u64(0, map_key(context->host)), map_key(context->limit.cgroup));

	if (!map_get(&merger->limits, key))
		map_set(&merger->limits, key, mem_new(struct limit_total));
	return map_get(&merger->limits, key);
}

static void add_limit(struct merger *merger, const struct profile_context *context)
{
	struct limit_total *total = total_for(merger, context);

	if (total->last_added == merger->added)
		return;
	total->last_added = merger->added;
	total->periods += context->limit.periods;
	total->throttled_periods += context->limit.throttled_periods;
	total->throttled_time += context->limit.throttled_time;
}

int profiles_check_alike(const struct profile *a, const struct profile *b, struct error *err)
{
	if ((!a->samples.count && !(event_is_memory(a->event) && a->held.count)) ||
	    !b->samples.count || !strcmp(profile_contents(a), profile_contents(b)))
		return 0;
	error_format(err, 0, "one file counts %s and another %s: they cannot go together",
		     profile_contents(a), profile_contents(b));
	if (a->has_waits || b->has_waits)
		error_hint(err, "choose what they share, with -e " EVENT_CPU " or --off-cpu");
	return -1;
}

int profiles_match_decimals(struct profile *a, struct profile *b, struct error *err)
{
	struct profile *coarser = a->decimals < b->decimals ? a : b;
	uint64_t total = 0;

	if (a->decimals == b->decimals)
		return 0;
	vec_for_each(sample, &coarser->samples)
		total += (*sample)->count;
	for (; a->decimals != b->decimals; coarser->decimals++, total *= 10) {
		if (total > MAX_INPUT_TOTAL / 10)
			return error_set(
				err,
				"one file's counts are too large to add to another's fractions");
		vec_for_each(sample, &coarser->samples)
			(*sample)->count *= (*sample)->held ? 1 : 10;
		vec_for_each(sample, &coarser->held)
			(*sample)->count *= 10;
		vec_for_each(context, &coarser->contexts)
			(*context)->taken *= 10;
	}
	return 0;
}

static void add_header(struct merger *merger, const struct profile *profile)
{
	struct profile *sum = merger->sum;

	if (!sum->samples.count && !(event_is_memory(sum->event) && sum->held.count)) {
		sum->event = profile_string(sum, profile->event);
		sum->has_waits = profile->has_waits;
	}
	if (profile->period && (!sum->period || profile->period < sum->period))
		refine(sum, profile->period);
	sum->layout =
		!merger->added || sum->layout == profile->layout ? profile->layout : TEXT_OURS;
	sum->has_times |= profile->has_times;
	sum->has_wakers |= profile->has_wakers;
	sum->min_wait = MAX(sum->min_wait, profile->min_wait);
	sum->decimals = MAX(sum->decimals, profile->decimals);
	sum->coarsest_period =
		MAX(sum->coarsest_period, MAX(profile->period, profile->coarsest_period));
	merger->is_untimed |= profile->samples.count && !profile->period;
	merger->added++;
	profile_list_ranges(profile, &merger->covered);
}

static void add_contexts(struct merger *merger, const struct profile *profile, struct map *copies)
{
	struct scale taken = { profile->period, merger->sum->period, merger->sum->period / 2 };

	vec_for_each(context, &profile->contexts) {
		struct profile_context labels = **context;

		if (merger->admits && !merger->admits(merger->data, *context))
			continue;
		labels.taken = scaled(&taken, labels.taken);

		struct profile_context *joined = profile_join_context(merger->sum, &labels);

		map_set(copies, map_key(*context), joined);
		if (labels.limit.cgroup && labels.limit.measured)
			add_limit(merger, joined);
	}
}

/* An interval that was cut short has what was held at its real end, beyond the time that is wanted.
 */
static bool brings_last_state(const struct profile *sum, const struct profile *profile)
{
	return profile->held_at > sum->held_at &&
	       profile->held_at <= profile_extent(profile).end + 10 * MILLISECOND;
}

/* `contexts` leads to the sum's, and is NULL if they are the sum's already. */
static void copy_held(struct merger *merger, const struct profile *profile, enum profile_held held,
		      const struct map *contexts)
{
	scoped_map copies = {};

	vec_for_each(entry, &profile->held) {
		struct profile_sample sample = **entry;

		sample.context =
			contexts ? map_get(contexts, map_key(sample.context)) : sample.context;
		if (!sample.context || sample.held != held)
			continue;
		sample.stack = copy_stack(merger, &copies, sample.stack);
		profile_add_sample(merger->sum, sample);
	}
}

/* Each interval's state replaces the last, so it is kept out of the sum's pool until the end. */
static void add_held(struct merger *merger, const struct profile *profile,
		     const struct map *contexts)
{
	struct profile *sum = merger->sum;

	copy_held(merger, profile, HELD_AT_KILL, contexts);
	if (merger->is_of_many_sources || !sum->held_at) {
		copy_held(merger, profile, HELD_EARLIER, contexts);
		copy_held(merger, profile, HELD_AT_END, contexts);
	} else if (brings_last_state(sum, profile)) {
		profile_destroy(merger->last_state);
		merger->last_state = profile_create();
		copy_held(&(struct merger){ .sum = merger->last_state }, profile, HELD_AT_END,
			  contexts);
	} else {
		return;
	}
	sum->held_at = MAX(sum->held_at, profile->held_at);
}

static void add_last_state(struct merger *merger)
{
	struct profile *sum = merger->sum;
	bool has_earlier = false;

	vec_for_each(sample, &sum->held)
		has_earlier |= (*sample)->held == HELD_EARLIER;
	vec_keep_if(sample, &sum->held, !has_earlier || (*sample)->held != HELD_AT_END);
	vec_for_each(sample, &sum->held)
		if ((*sample)->held == HELD_AT_END)
			(*sample)->held = HELD_EARLIER;
	map_deinit(&sum->held_index);
	copy_held(merger, merger->last_state, HELD_AT_END, NULL);
}

static void add_memory(struct merger *merger, const struct profile *profile,
		       const struct map *contexts)
{
	struct profile *sum = merger->sum;

	sum->has_held |= profile->has_held;
	sum->held_grain = MAX(sum->held_grain, profile->held_grain);
	add_held(merger, profile, contexts);
	vec_for_each(entry, &profile->readings) {
		struct profile_reading reading = *entry;

		if ((reading.context = map_get(contexts, map_key(reading.context))))
			profile_add_reading(sum, reading);
	}
}

void merger_add(struct merger *merger, const struct profile *profile)
{
	struct profile *sum = merger->sum = merger->sum ?: profile_create();
	scoped_vec span_vec spans = {};
	scoped_map copies = {};

	add_header(merger, profile);
	add_contexts(merger, profile, &copies);
	add_memory(merger, profile, &copies);

	struct scale counts = { profile->period, sum->period, sum->period / 2 };

	vec_for_each(entry, &profile->samples) {
		struct profile_sample sample = **entry;

		sample.context = map_get(&copies, map_key(sample.context));
		if (!sample.context || sample.held)
			continue;
		sample.stack = copy_stack(merger, &copies, sample.stack);
		sample.other = copy_other(merger, &copies, sample.other);
		sample.count = sample.wait ? sample.count : scaled(&counts, sample.count);
		spans.count = 0;
		vec_append(&spans, sample.spans.items, sample.spans.count);
		/* The sum may have times, and then this profile is one bucket in it. */
		if (!spans.count && profile->start_time)
			vec_push(&spans, profile_whole_span(profile, sample.count));
		spans_scale(&spans, sample.count);
		sample.spans = spans;
		profile_add_sample(sum, sample);
	}
}

/* Only the contexts that were there at the time have seen a container's cgroup come or go. */
static void share_lives(struct profile *sum)
{
	scoped_map witnesses = {};

	for (int round = 0; round < 2; round++) {
		vec_for_each(entry, &sum->contexts) {
			struct profile_context *context = *entry;
			uint64_t key = hash_u64(
				hash_u64(map_key(context->host), context->container_cgroup_id),
				map_key(context->container_cgroup));
			struct profile_context *first = map_get(&witnesses, key) ?: context;

			map_set(&witnesses, key, first);
			context->created = first->created = first->created ?: context->created;
			context->removed = first->removed = first->removed ?: context->removed;
		}
	}
}

struct profile *merger_finish(struct merger *merger)
{
	if (merger->last_state)
		add_last_state(merger);
	struct profile *sum = take_ptr(merger->sum) ?: profile_create();

	profile_set_ranges(sum, &merger->covered);
	profile_join_waits(sum);
	share_lives(sum);
	vec_for_each(context, &sum->contexts) {
		const struct limit_total *total = total_for(merger, *context);

		(*context)->limit.periods = total->periods;
		(*context)->limit.throttled_periods = total->throttled_periods;
		(*context)->limit.throttled_time = total->throttled_time;
	}
	if (merger->is_untimed)
		sum->period = 0;
	memory_show(sum);
	return sum;
}

void merger_deinit(struct merger *merger)
{
	profile_destroy(take_ptr(merger->sum));
	profile_destroy(take_ptr(merger->last_state));
	map_deinit_with(&merger->limits, free);
	vec_free(&merger->covered);
}

struct profile *profile_copy(const struct profile *profile)
{
	scoped_merger merger = {};

	merger_add(&merger, profile);
	return merger_finish(&merger);
}

static void add_loss(struct profile *profile, struct profile_sample loss, uint64_t taken,
		     uint64_t accounted)
{
	struct span whole = profile_whole_span(profile, taken - accounted);

	loss.count = whole.count;
	loss.spans = (span_vec){ &whole, profile->has_times, 1 };
	if (taken > accounted)
		profile_add_sample(profile, loss);
}

void profile_settle_accounts(struct profile *profile, const char *reason)
{
	scoped_interner memory = {};
	scoped_map accounted = {}; /* of its event, and of its side waits */

	vec_for_each(context, &profile->contexts)
		map_set(&accounted, map_key(*context),
			interner_alloc(&memory, sizeof(uint64_t[2])));
	vec_for_each(sample, &profile->samples) {
		uint64_t *counts = map_get(&accounted, map_key((*sample)->context));

		counts[profile_is_side_wait(profile, *sample)] += (*sample)->count;
	}
	vec_for_each(context, &profile->contexts) {
		const uint64_t *counts = map_get(&accounted, map_key(*context));
		struct profile_sample loss = { .context = *context, .loss = reason };

		add_loss(profile, loss, (*context)->taken, counts[0]);
		loss.wait = REASON_UNKNOWN;
		add_loss(profile, loss, (*context)->waits_taken, counts[1]);
	}
}
