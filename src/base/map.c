/* Open addressing with linear probing, at most three quarters full, and no tombstones. */
#include "base/map.h"

#include "base/hash.h"
#include "base/mem.h"

static size_t home_of(const struct map *map, uint64_t key)
{
	return hash_u64(0, key) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. */
static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

static void rebuild(struct map *map, size_t capacity)
{
	struct map old = *map;

	map->capacity = capacity;
	map->slots = mem_zalloc(capacity * sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].value)
			*slot_for(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){};
}

void map_deinit_with(struct map *map, void (*destroy)(void *value))
{
	void *value;

	map_for_each(value, map)
		destroy(value);
	map_deinit(map);
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? slot_for(map, key)->value : NULL;
}

void *map_set(struct map *map, uint64_t key, void *value)
{
	if (4 * map->count >= 3 * map->capacity)
		rebuild(map, map->capacity ? 2 * map->capacity : 8);

	struct map_slot *slot = slot_for(map, key);
	void *old = slot->value;

	*slot = (struct map_slot){ key, value };
	map->count += !old;
	return old;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *old = map_get(map, key);
	if (!old)
		return NULL;

	size_t mask = map->capacity - 1;
	size_t hole = slot_for(map, key) - map->slots;

	/* Pull back each later entry that probed its way past the hole. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return old;
}

void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context)
{
	size_t before = map->count;

	for (size_t i = 0; i < map->capacity; i++) {
		if (map->slots[i].value && drop(map->slots[i].value, context)) {
			map->slots[i].value = NULL;
			map->count--;
		}
	}
	if (map->count != before)
		rebuild(map,
			map->capacity > 8 * (map->count + 1) ? map->capacity / 2 : map->capacity);
}

void *map_next(const struct map *map, size_t *at)
{
	while (*at < map->capacity) {
		void *value = map->slots[(*at)++].value;

		if (value)
			return value;
	}
	return NULL;
}
