/* The lines that the findings on memory share. */
#pragma once

#include "analysis/rules.h"
#include "profile/memory.h"

/* All but the page cache, which is given up when memory is short. */
static inline uint64_t reading_unreclaimable(const struct profile_reading *reading)
{
	return reading->usage - reading->split[MEMORY_FILE];
}

/* "1.50 GiB". The text lives as long as `why`. */
const char *why_bytes(struct why *why, uint64_t bytes);

void finding_add_split(struct why *why, struct finding *finding, const char *label,
		       const struct profile_reading *reading);
void finding_add_limit(struct why *why, struct finding *finding,
		       const struct profile_reading *reading);

/*
 * Appends the stacks of the reading's cgroup, page cache apart, from the last moment up to `until`.
 * For a kill that is a kill's moment, and otherwise an interval's end.
 */
void memory_list_held(struct why *why, const struct profile_reading *reading, uint64_t until,
		      weighted_path_vec *paths);

/* Sets the finding's stack, and says how much of `bytes` that explains, or that little has a stack.
 */
void finding_add_heaviest(struct why *why, struct finding *finding, const weighted_path_vec *paths,
			  uint64_t bytes);

/* From the source if that has stacks, and otherwise a new run. */
void finding_suggest_memory(struct why *why, struct finding *finding);
