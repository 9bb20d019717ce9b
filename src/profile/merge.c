#include "profile/merge.h"

#include "base/hash.h"
#include "profile/input.h"

struct span {
	uint64_t start, end;
};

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

	vec_for_each(sample, &sum->samples)
		(*sample)->count = scaled(&counts, (*sample)->count);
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

	if (total->last_added == merger->spans.count)
		return;
	total->last_added = merger->spans.count;
	total->periods += context->limit.periods;
	total->throttled_periods += context->limit.throttled_periods;
	total->throttled_time += context->limit.throttled_time;
}

int profiles_check_alike(const struct profile *a, const struct profile *b, struct error *err)
{
	if (!a->samples.count || !b->samples.count || !strcmp(a->event ?: "", b->event ?: ""))
		return 0;
	return error_set(err, "one file counts %s and another %s: they cannot go together",
			 a->event ?: "cpu-clock", b->event ?: "cpu-clock");
}

int profiles_match_decimals(struct profile *a, struct profile *b, struct error *err)
{
	struct profile *coarser = a->decimals < b->decimals ? a : b;
	uint64_t total = 0;

	vec_for_each(sample, &coarser->samples)
		total += (*sample)->count;
	for (; a->decimals != b->decimals; coarser->decimals++, total *= 10) {
		if (total > MAX_INPUT_TOTAL / 10)
			return error_set(
				err,
				"one file's counts are too large to add to another's fractions");
		vec_for_each(sample, &coarser->samples)
			(*sample)->count *= 10;
		vec_for_each(context, &coarser->contexts)
			(*context)->taken *= 10;
	}
	return 0;
}

void merger_add(struct merger *merger, const struct profile *profile)
{
	struct profile *sum = merger->sum = merger->sum ?: profile_create();
	scoped_map copies = {};

	if (!sum->samples.count)
		sum->event = profile_string(sum, profile->event);
	if (profile->period && (!sum->period || profile->period < sum->period))
		refine(sum, profile->period);
	sum->decimals = MAX(sum->decimals, profile->decimals);
	sum->coarsest_period =
		MAX(sum->coarsest_period, MAX(profile->period, profile->coarsest_period));
	merger->is_untimed |= profile->samples.count && !profile->period;
	vec_push(&merger->spans,
		 (struct span){ profile->start_time, profile->start_time + profile->duration });

	struct scale counts = { profile->period, sum->period, sum->period / 2 }, taken = counts;

	vec_for_each(context, &profile->contexts) {
		struct profile_context labels = **context;

		if (merger->admits && !merger->admits(merger->data, *context))
			continue;
		labels.taken = scaled(&taken, labels.taken);

		struct profile_context *joined = profile_join_context(sum, &labels);

		map_set(&copies, map_key(*context), joined);
		if (labels.limit.cgroup && labels.limit.measured)
			add_limit(merger, joined);
	}
	vec_for_each(entry, &profile->samples) {
		struct profile_sample sample = **entry;

		sample.context = map_get(&copies, map_key(sample.context));
		if (!sample.context)
			continue;
		sample.stack = copy_stack(merger, &copies, sample.stack);
		sample.count = scaled(&counts, sample.count);
		profile_add_sample(sum, sample);
	}
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = take_ptr(merger->sum) ?: profile_create();
	uint64_t covered = 0;

	vec_sort(&merger->spans, vec_compare_first_u64);
	vec_for_each(span, &merger->spans) {
		sum->start_time = sum->start_time ?: span->start;
		sum->duration += MAX(span->end, covered) - MAX(span->start, covered);
		covered = MAX(span->end, covered);
	}
	vec_for_each(context, &sum->contexts) {
		const struct limit_total *total = total_for(merger, *context);

		(*context)->limit.periods = total->periods;
		(*context)->limit.throttled_periods = total->throttled_periods;
		(*context)->limit.throttled_time = total->throttled_time;
	}
	if (merger->is_untimed)
		sum->period = 0;
	return sum;
}

void merger_deinit(struct merger *merger)
{
	profile_destroy(take_ptr(merger->sum));
	map_deinit_with(&merger->limits, free);
	vec_free(&merger->spans);
}

void profile_settle_accounts(struct profile *profile, const char *reason)
{
	scoped_interner memory = {};
	scoped_map accounted = {};

	vec_for_each(context, &profile->contexts)
		map_set(&accounted, map_key(*context), interner_alloc(&memory, sizeof(uint64_t)));
	vec_for_each(sample, &profile->samples)
		*(uint64_t *)map_get(&accounted, map_key((*sample)->context)) += (*sample)->count;
	vec_for_each(context, &profile->contexts) {
		uint64_t count = *(uint64_t *)map_get(&accounted, map_key(*context));

		if ((*context)->taken > count)
			profile_add_sample(profile, (struct profile_sample){
							    .context = *context,
							    .loss = reason,
							    .count = (*context)->taken - count });
	}
}
