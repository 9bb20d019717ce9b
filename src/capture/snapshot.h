/* What one container held at one time, waiting for the names of its stacks. */
#pragma once

#include "capture/ledger.h"

struct snapshot {
	struct profile_reading
		reading; /* of the profile being built; it may lack a context if it has no total */
	bool has_total;	 /* which the stacks must add up to */
	uint64_t before[MEMORY_KINDS]; /* what it was charged when sampling began */
	holding_vec holdings;
};

/* Adds its stacks, and what they leave of its total. A kill's reading is added too. */
void snapshot_publish(struct snapshot *snapshot, const struct capture_options *options,
		      struct profile *profile);
