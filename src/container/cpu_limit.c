#include "container/cpu_limit.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* 0 for none, which v2 writes as "max" and v1 as -1. */
static double cpus_of(struct settings *settings, const struct hierarchy *hierarchy,
		      const char *path)
{
	char *rest;
	double quota = strtod(settings_read(settings, hierarchy, path,
					    hierarchy->id ? "cpu.cfs_quota_us" : "cpu.max"),
			      &rest);

	if (quota <= 0)
		return 0;

	double period =
		strtod(hierarchy->id ? settings_read(settings, hierarchy, path, "cpu.cfs_period_us")
				     : rest,
		       NULL);

	return period > 0 ? quota / period : 0;
}

/* Returns the file's inode number, or 0 if the cgroup is gone. */
static uint64_t read_throttling(const struct hierarchy *hierarchy, const char *path,
				struct throttling *limit)
{
	scoped_fd fd = hierarchy_open(hierarchy, path, "cpu.stat", O_RDONLY);
	scoped_buffer text = {};
	struct stat st;

	if (fd < 0 || fstat(fd, &st) || fs_read_fd(fd, MAX_CONTROL_FILE, &text))
		return 0;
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
	return st.st_ino;
}

bool cpu_limit_read(const struct hierarchies *hierarchies, struct settings *settings,
		    const char *path, struct cpu_limit *limit)
{
	const struct hierarchy *hierarchy = &hierarchies->slots[cpu_limit_slot(hierarchies)];
	scoped_free char *level = mem_strdup(path);
	size_t levels = 0;

	*limit = (struct cpu_limit){};
	/* A limit on the pod throttles its containers too. */
	do {
		double cpus = cpus_of(settings, hierarchy, level);
		struct throttling throttling = {};
		uint64_t id = cpus > 0 ? read_throttling(hierarchy, level, &throttling) : 0;

		if (id && (!limit->cgroup || cpus < limit->cpus)) {
			free(limit->cgroup);
			*limit = (struct cpu_limit){ mem_strdup(level), id, cpus, {} };
			levels = 0;
		}
		if (id && levels < MAX_LIMIT_LEVELS)
			limit->levels[levels++] = throttling;
	} while (fs_path_up(level));
	if ((limit->cgroup && !strcmp(limit->cgroup, path)) || hierarchy_id_of(hierarchy, path))
		return true;
	free(take_ptr(limit->cgroup));
	return false;
}
