#include "capture/limits.h"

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

	return (struct profile_limit){
		.cgroup = now->cgroup,
		.cpus = now->cpus,
		.periods = now->periods - then->periods,
		.throttled_periods = now->throttled_periods - then->throttled_periods,
		.throttled_time = now->throttled_time - then->throttled_time,
		.measured = true,
	};
}

void limits_measure(struct limits *limits, struct residents *residents)
{
	struct limits after = {};
	struct resident *resident;

	map_for_each(resident, &residents->by_identity)
		resident->limit = measure(limits, &after, residents->hierarchies,
					  resident->is_rejected ? NULL : resident->cpu_cgroup);
	limits_deinit(limits);
	*limits = after;
}
