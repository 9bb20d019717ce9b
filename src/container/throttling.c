#include "container/throttling.h"

#include "container/cpu_limit.h"

static void destroy_reading(void *reading)
{
	free(((struct cpu_limit *)reading)->cgroup);
	free(reading);
}

void limits_deinit(struct limits *limits)
{
	map_deinit_with(&limits->readings, destroy_reading);
}

static struct profile_limit measure(const struct limits *before, struct limits *after,
				    const struct hierarchies *hierarchies, const char *cgroup)
{
	struct cpu_limit reading;

	if (!cgroup || !cpu_limit_read(hierarchies, cgroup, &reading))
		return (struct profile_limit){};
	if (!reading.cgroup)
		return (struct profile_limit){ .measured = true };

	/* A pod's containers share its reading. */
	if (map_get(&after->readings, reading.cgroup_id))
		free(reading.cgroup);
	else
		map_set(&after->readings, reading.cgroup_id, mem_dup(&reading, sizeof(reading)));

	const struct cpu_limit *now = map_get(&after->readings, reading.cgroup_id);
	const struct cpu_limit *then =
		map_get(&before->readings, reading.cgroup_id) ?: &(struct cpu_limit){};

	struct profile_limit limit = { .cgroup = now->cgroup, .cpus = now->cpus, .measured = true };

	/* The level that throttled most. Counts that went down are of a changed limit. */
	for (size_t i = 0; i < MAX_LIMIT_LEVELS; i++) {
		const struct throttling *a = &then->levels[i], *b = &now->levels[i];

		if (b->periods < a->periods || b->throttled_time < a->throttled_time ||
		    (i && b->throttled_time - a->throttled_time <= limit.throttled_time))
			continue;
		limit.periods = b->periods - a->periods;
		limit.throttled_periods = b->throttled_periods - a->throttled_periods;
		limit.throttled_time = b->throttled_time - a->throttled_time;
	}
	return limit;
}

void limits_measure(struct limits *limits, const struct hierarchies *hierarchies,
		    const struct map *contexts)
{
	struct limits after = {};
	const struct cpu_limit *reading;
	struct context *context;

	map_for_each(context, contexts)
		context->limit = measure(
			limits, &after, hierarchies,
			context->is_rejected || context->is_outside ? NULL : context->cpu_cgroup);
	/* An idle cgroup's context is forgotten. With no reading, its past would count anew. */
	map_for_each(reading, &limits->readings)
		if (!map_get(&after.readings, reading->cgroup_id))
			measure(limits, &after, hierarchies, reading->cgroup);
	limits_deinit(limits);
	*limits = after;
}
