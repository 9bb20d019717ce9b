#include "container/cpu_limit.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* 0 for none, which v2 writes as "max" and v1 as -1. */
static double cpus_of(const struct hierarchy *hierarchy, const char *path)
{
	scoped_buffer text = {};
	char *rest;
	double quota = strtod(hierarchy_read(hierarchy, path,
					     hierarchy->id ? "cpu.cfs_quota_us" : "cpu.max", &text),
			      &rest);

	if (quota <= 0)
		return 0;

	double period = strtod(
		hierarchy->id ? hierarchy_read(hierarchy, path, "cpu.cfs_period_us", &text) : rest,
		NULL);

	return period > 0 ? quota / period : 0;
}

static void read_throttling(const struct hierarchy *hierarchy, const char *path,
			    struct throttling *limit)
{
	scoped_buffer text = {};

	hierarchy_read(hierarchy, path, "cpu.stat", &text);
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));) {
		const char *key = strsep(&line, " ");
		uint64_t value = line ? strtoull(line, NULL, 10) : 0;

		if (!strcmp(key, "nr_periods"))
			limit->periods = value;
		else if (!strcmp(key, "nr_throttled"))
			limit->throttled_periods = value;
		else if (!strcmp(key, "throttled_usec"))
			limit->throttled_time = value * MICROSECOND;
		else if (!strcmp(key, "throttled_time"))
			limit->throttled_time = value;
	}
}

bool cpu_limit_read(const struct hierarchies *hierarchies, const char *path,
		    struct cpu_limit *limit)
{
	const struct hierarchy *hierarchy = &hierarchies->slots[cpu_limit_slot(hierarchies)];
	scoped_free char *level = mem_strdup(path);
	size_t levels = 0;

	*limit = (struct cpu_limit){};
	if (!hierarchy_id_of(hierarchy, path))
		return false;
	/* A limit on the pod throttles its containers too. */
	do {
		double cpus = cpus_of(hierarchy, level);

		if (cpus > 0 && (!limit->cgroup || cpus < limit->cpus)) {
			free(limit->cgroup);
			*limit = (struct cpu_limit){
				mem_strdup(level), hierarchy_id_of(hierarchy, level), cpus, {}
			};
			levels = 0;
		}
		if (cpus > 0 && levels < MAX_LIMIT_LEVELS)
			read_throttling(hierarchy, level, &limit->levels[levels++]);
	} while (fs_path_up(level));
	return true;
}
