/* The line under a graph's heading: when and how much was sampled, and how much of it is whole. */
#pragma once

#include "profile/memory.h"
#include "profile/totals.h"

/* The totals are of `event`, which may be the profile's waits. */
void facts_of_samples(const struct profile *profile, const char *event, struct totals totals,
		      struct buffer *facts);

/* Of the memory that a view shows. */
void facts_of_memory(const struct profile *profile, struct buffer *facts);
