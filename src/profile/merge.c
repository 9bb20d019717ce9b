#include "profile/merge.h"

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
	vec_for_each(origin, &sum->origins)
		(*origin)->taken = scaled(&taken, (*origin)->taken);
	sum->period = period;
}

static const struct profile_location *copy_location(struct merger *merger, struct map *copies,
						    const struct profile_location *location)
{
	const struct profile_location *copy = map_get(copies, map_key(location));

	if (!copy && merger->relocate)
		copy = merger->relocate(merger->context, merger->sum, location);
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
	return profile_stack(merger->sum, stack->cut, locations.items, locations.count);
}

/* A limit's counts stand on every origin under it, so they add up across profiles, never within. */
static void add_limits(const struct profile *profile, const struct map *copies, struct profile *sum,
		       struct map *before)
{
	scoped_map totals = {};

	vec_for_each(origin, &profile->origins) {
		struct profile_limit *limit =
			&((struct profile_origin *)map_get(copies, map_key(*origin)))->limit;
		const struct profile_limit *earlier =
			map_get(before, map_key(limit->cgroup)) ?: &(struct profile_limit){};

		if (!(*origin)->limit.cgroup)
			continue;
		limit->periods = earlier->periods + (*origin)->limit.periods;
		limit->throttled_periods =
			earlier->throttled_periods + (*origin)->limit.throttled_periods;
		limit->throttled_time = earlier->throttled_time + (*origin)->limit.throttled_time;
		map_set(&totals, map_key(limit->cgroup), limit);
	}
	vec_for_each(origin, &sum->origins) {
		const struct profile_limit *total =
			map_get(&totals, map_key((*origin)->limit.cgroup));

		if (total)
			(*origin)->limit = *total;
	}
}

void merger_add(struct merger *merger, const struct profile *profile)
{
	struct profile *sum = merger->sum = merger->sum ?: profile_create();
	struct map limits_before = {};
	scoped_map copies = {};

	if (profile->period && (!sum->period || profile->period < sum->period))
		refine(sum, profile->period);
	vec_push(&merger->spans,
		 (struct span){ profile->start_time, profile->start_time + profile->duration });
	vec_for_each(origin, &sum->origins)
		free(map_set(&limits_before, map_key((*origin)->limit.cgroup),
			     mem_dup(&(*origin)->limit, sizeof(struct profile_limit))));

	struct scale counts = { profile->period, sum->period, sum->period / 2 }, taken = counts;

	vec_for_each(origin, &profile->origins) {
		struct profile_origin labels = **origin;

		labels.taken = scaled(&taken, labels.taken);
		map_set(&copies, map_key(*origin), profile_join_origin(sum, &labels));
	}
	add_limits(profile, &copies, sum, &limits_before);
	map_deinit_with(&limits_before, free);
	vec_for_each(entry, &profile->samples) {
		struct profile_sample sample = **entry;

		sample.origin = map_get(&copies, map_key(sample.origin));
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
	vec_free(&merger->spans);
	return sum;
}

void merger_deinit(struct merger *merger)
{
	profile_destroy(take_ptr(merger->sum));
	vec_free(&merger->spans);
}

void profile_settle_accounts(struct profile *profile, const char *reason)
{
	scoped_interner memory = {};
	scoped_map accounted = {};

	vec_for_each(origin, &profile->origins)
		map_set(&accounted, map_key(*origin), interner_alloc(&memory, sizeof(uint64_t)));
	vec_for_each(sample, &profile->samples)
		*(uint64_t *)map_get(&accounted, map_key((*sample)->origin)) += (*sample)->count;
	vec_for_each(origin, &profile->origins) {
		uint64_t count = *(uint64_t *)map_get(&accounted, map_key(*origin));

		if ((*origin)->taken > count)
			profile_add_sample(profile, (struct profile_sample){
							    .origin = *origin,
							    .loss = reason,
							    .count = (*origin)->taken - count });
	}
}
