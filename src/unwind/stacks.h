/* Stacks as the sampler saw them, by id, until they are named. */
#pragma once

#include "base/map.h"
#include "shared.h"

struct raw_stack {
	uint32_t epoch; /* the last that it is needed in */
	enum walk_status status;
	const struct profile_stack *named; /* in the profile being built */
	uint32_t frame_count;
	struct frame frames[]; /* innermost first */
};

/* Does nothing but renew a stack that is there. Returns its id. */
uint64_t stacks_add(struct map *stacks, const struct stack_record *head,
		    const struct frame *frames);

/* Forgets those last needed before `epoch`. The kernel sends them again if they recur. */
void stacks_sweep(struct map *stacks, uint32_t epoch);
