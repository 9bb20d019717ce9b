/* How far profiles can be trusted, in all and for each group. */
#pragma once

#include "analysis/tally.h"
#include "profile/group.h"

struct quality_group {
	char *name; /* printable */
	struct tally tally;
};

/* Set `grouping` and zero the rest. It can outlive the profiles that are added to it. */
struct quality {
	struct grouping grouping;
	char *event;	    /* the profiles' */
	uint64_t remainder; /* the bytes that have no stack, and are in no tally */
	uint64_t grain;	    /* the count that is as much evidence as one sample */
	struct tally all;
	struct map groups; /* by a hash of the name */
};

#define scoped_quality scoped(quality_deinit) struct quality

void quality_add(struct quality *quality, const struct profile *profile);
void quality_deinit(struct quality *quality);

/* NULL for a group with no samples. */
const struct tally *quality_of_group(const struct quality *quality, const char *name);
