/* Adds profiles together: many nodes', or a recorder's intervals. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Zeroed is empty. */
struct merger {
	struct profile *sum;
	struct profile *last_state; /* what the newest interval held */
	range_vec covered;
	size_t added;
	struct map limits;
	bool is_untimed; /* some samples stand for no known time, so the sum has no period */
	/* They are not the intervals of one source, of which only the last says what is held. */
	bool is_of_many_sources;
	/* Optional: may give a location of `sum` in place of one of the profile being added. */
	const struct profile_location *(*relocate)(void *data, struct profile *sum,
						   const struct profile_location *location);
	/* Optional: whether to take a context, with its samples. */
	bool (*admits)(void *data, const struct profile_context *context);
	void *data;
};

#define scoped_merger scoped(merger_deinit) struct merger

/* Fails unless they count the same thing, as profiles that are merged or compared must. */
int profiles_check_alike(const struct profile *a, const struct profile *b, struct error *err);

/* Multiplies the counts of the one with fewer decimals, so that the two can be added. */
int profiles_match_decimals(struct profile *a, struct profile *b, struct error *err);

/* If rates differ, all counts are scaled to the higher one, so that each is as much CPU time. */
void merger_add(struct merger *merger, const struct profile *profile);

/* The sum. It covers the time that any of the profiles does, and a wait across two is one. */
struct profile *merger_finish(struct merger *merger);
void merger_deinit(struct merger *merger);

struct profile *profile_copy(const struct profile *profile);

/* Another profile's stack, or NULL. `copies` starts empty, and saves work from call to call. */
const struct profile_stack *profile_copy_stack(struct profile *profile, struct map *copies,
					       const struct profile_stack *stack);

/* Counts as lost, for `reason`, the samples that were taken and are not in the profile. */
void profile_settle_accounts(struct profile *profile, const char *reason);
