/* A hash map from 64-bit keys to pointers, which are never NULL. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct map {
	struct map_slot {
		uint64_t key;
		void *value;
	} * slots;
	size_t count, capacity;
};

/* For a local map that does not own its values. */
#define scoped_map scoped(map_deinit) struct map

void map_deinit(struct map *map);
/* Calls `destroy` on every value first. */
void map_deinit_with(struct map *map, void (*destroy)(void *value));

void *map_get(const struct map *map, uint64_t key);
/* These two return the value that the key had, or NULL. */
void *map_set(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);

/* Removes each value for which `drop` returns true. `drop` may free it, but not use the map. */
void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context);

/* The next value from slot *at on, or NULL. */
void *map_next(const struct map *map, size_t *at);

/* `variable` is declared by the caller. The loop must not add or remove keys. */
#define map_for_each(variable, map) for (size_t at_ = 0; ((variable) = map_next(map, &at_));)

static inline uint64_t map_key(const void *pointer)
{
	return (uintptr_t)pointer;
}
