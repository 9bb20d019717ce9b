/* Adds up how much of something each owner holds, to find the one that must give way. */
#pragma once

#include "base/map.h"

/* Zeroed is empty. */
struct usage {
	struct map sums; /* each value is its sum, plus one */
	uint64_t heaviest, most, total;
};

static inline void usage_deinit(struct usage *usage)
{
	map_deinit(&usage->sums);
}

#define scoped_usage scoped(usage_deinit) struct usage

static inline void usage_add(struct usage *usage, uint64_t owner, uint64_t amount)
{
	uint64_t sum = ((uintptr_t)map_get(&usage->sums, owner) ?: 1) - 1 + amount;

	map_set(&usage->sums, owner, (void *)(sum + 1));
	usage->total += amount;
	if (sum >= usage->most) {
		usage->most = sum;
		usage->heaviest = owner;
	}
}
