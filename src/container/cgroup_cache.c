#include "container/cgroup_cache.h"

#include "base/clock.h"
#include "base/mem.h"

struct entry {
	char *path;
	uint64_t last_used;
	struct cgroup_life life;
};

static void destroy_entry(void *entry)
{
	free(((struct entry *)entry)->path);
	free(entry);
}

void cgroup_cache_deinit(struct cgroup_cache *cache)
{
	for (int slot = 0; slot < SLOTS; slot++)
		map_deinit_with(&cache->entries[slot], destroy_entry);
}

static struct entry *entry_for(struct cgroup_cache *cache, int slot, uint64_t id)
{
	struct entry *entry = map_get(&cache->entries[slot], id);

	if (!entry) {
		entry = mem_new(struct entry);
		map_set(&cache->entries[slot], id, entry);
	}
	entry->last_used = clock_now();
	return entry;
}

const char *cgroup_cache_path(struct cgroup_cache *cache, int slot, uint64_t id)
{
	struct entry *entry = entry_for(cache, slot, id);

	if (!entry->path)
		entry->path = hierarchy_path_of(&cache->hierarchies->slots[slot], id);
	return entry->path;
}

void cgroup_cache_note(struct cgroup_cache *cache, int slot, uint64_t id, const char *path,
		       struct cgroup_life news)
{
	struct entry *entry = entry_for(cache, slot, id);

	/* The kernel's paths are the host's, which a partial mount would not agree with. */
	if (!entry->path && !cache->hierarchies->slots[slot].is_partial)
		entry->path = mem_strdup(path);
	entry->life.created = entry->life.created ?: news.created;
	entry->life.removed = entry->life.removed ?: news.removed;
}

struct cgroup_life cgroup_cache_life(struct cgroup_cache *cache, int slot, uint64_t id)
{
	return entry_for(cache, slot, id)->life;
}

static bool drop_if_older(void *entry, void *time)
{
	if (((struct entry *)entry)->last_used >= *(uint64_t *)time)
		return false;
	destroy_entry(entry);
	return true;
}

void cgroup_cache_sweep(struct cgroup_cache *cache, uint64_t time)
{
	for (int slot = 0; slot < SLOTS; slot++)
		map_remove_if(&cache->entries[slot], drop_if_older, &time);
}
