/* Stacks as the sampler saw them, by id, until they are symbolized. */
#pragma once

#include "base/map.h"
#include "bpf/abi/records.h"

struct raw_stack {
	uint32_t epoch; /* the last that it is needed in */
	enum walk_status status;
	const struct profile_stack *symbolized; /* the last time, if that may be used again */
	uint64_t symbolized_with; /* a hash of the profile and the files that it was made with */
	uint32_t frame_count;
	struct frame frames[]; /* innermost first */
};

/* Does nothing but renew a stack that is there. Returns its id. */
uint64_t stacks_add(struct map *stacks, const struct stack_record *head,
		    const struct frame *frames);

/* Forgets those last needed before `epoch`. The kernel sends them again if they recur. */
void stacks_sweep(struct map *stacks, uint32_t epoch);
