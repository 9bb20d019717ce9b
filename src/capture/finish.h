/* Finishes a first-sight sample with the kernel's own step code, loading tables on the way. */
#pragma once

#include "capture/library.h"
#include "capture/sighting.h"

/* Adds the whole stack to `stacks`, and returns its id. It may wait for the worker. */
uint64_t finish_sighting(struct library *library, struct spaces *spaces,
			 const struct resident *resident, const struct sighting *sighting,
			 struct map *stacks);
