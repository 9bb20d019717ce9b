/* cgroups' paths by id, kept for a while after the cgroups are gone. */
#pragma once

#include "base/map.h"
#include "container/hierarchy.h"

struct cgroup_cache {
	const struct hierarchies *hierarchies;
	struct map entries[SLOTS];
};

void cgroup_cache_deinit(struct cgroup_cache *cache);

/* Borrowed until the next sweep. NULL if the cgroup vanished unseen, or cannot be seen. */
const char *cgroup_cache_path(struct cgroup_cache *cache, int slot, uint64_t id);

/* Since the epoch. Each is 0 if it was not seen. */
struct cgroup_life {
	uint64_t created, removed;
};

/* The kernel's report that a cgroup was made or removed. `path` may be NULL. */
void cgroup_cache_note(struct cgroup_cache *cache, int slot, uint64_t id, const char *path,
		       struct cgroup_life news);

/* Asking keeps it in the cache. */
struct cgroup_life cgroup_cache_life(struct cgroup_cache *cache, int slot, uint64_t id);

/* Forgets what was last heard of before `time`. */
void cgroup_cache_sweep(struct cgroup_cache *cache, uint64_t time);
