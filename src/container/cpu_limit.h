#pragma once

#include "container/settings.h"

#define MAX_LIMIT_LEVELS 4

/* What one cgroup's limit has done since it was set. */
struct throttling {
	uint64_t periods, throttled_periods, throttled_time;
};

/* The tightest CPU limit over a cgroup. A looser one that is shared may throttle it too. */
struct cpu_limit {
	char *cgroup; /* the one that sets it, to be freed; NULL with no limit */
	uint64_t id;  /* differs for a cgroup that is made again at the same path */
	double cpus;
	struct throttling levels[MAX_LIMIT_LEVELS]; /* of each limit from that one up */
};

/* The hierarchy that has the cpu controller. */
static inline int cpu_limit_slot(const struct hierarchies *hierarchies)
{
	return hierarchies->slots[SLOT_CPU].mount_point ? SLOT_CPU : SLOT_V2;
}

/* `path` is in that hierarchy. False if the cgroup is gone. */
bool cpu_limit_read(const struct hierarchies *hierarchies, struct settings *settings,
		    const char *path, struct cpu_limit *limit);
