/* Finishes a first-sight sample with the kernel's own step code, loading tables on the way. */
#pragma once

#include "capture/reader.h"

/* Adds the oldest sighting's whole stack to the stacks, and returns its id. It may wait. */
uint64_t finish_sighting(struct library *library, struct intake *intake,
			 const struct resident *resident);
