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
	settings_deinit(&limits->settings);
}

static struct profile_limit measure(struct limits *limits, struct map *after,
				    const struct hierarchies *hierarchies, const char *cgroup)
{
	struct cpu_limit reading;

	if (!cgroup || !cpu_limit_read(hierarchies, &limits->settings, cgroup, &reading))
		return (struct profile_limit){};
	if (!reading.cgroup)
		return (struct profile_limit){ .measured = true };

	/* A pod's containers share its reading. */
	if (map_get(after, reading.id))
		free(reading.cgroup);
	else
		map_set(after, reading.id, mem_dup(&reading, sizeof(reading)));

	const struct cpu_limit *now = map_get(after, reading.id);
	const struct cpu_limit *then =
		map_get(&limits->readings, reading.id) ?: &(struct cpu_limit){};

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
	struct map after = {};
	const struct cpu_limit *reading;
	struct context *context;

	settings_begin_round(&limits->settings);
	map_for_each(context, contexts)
		context->limit = measure(
			limits, &after, hierarchies,
			context->is_rejected || context->is_outside ? NULL : context->cpu_cgroup);
	/* An idle cgroup's context is forgotten. With no reading, its past would count anew. */
	map_for_each(reading, &limits->readings)
		if (!map_get(&after, reading->id))
			measure(limits, &after, hierarchies, reading->cgroup);
	map_deinit_with(&limits->readings, destroy_reading);
	limits->readings = after;
}
