/* Narrows a profile to the kind of sample that a view is to show. */
#pragma once

#include "base/error.h"
#include "profile/group.h"

/* Zeroed is the default: CPU time where there is that, and else the profile's one event. */
struct choice {
	const char *event; /* EVENT_CPU too; NULL for the default */
	uint64_t min_wait; /* in microseconds */
	bool wakers, memory;
	bool keeps_all; /* for a recording: without an event, or with EVENT_WALL, nothing is dropped
			 */
};

/* The event, or what the other options imply. */
static inline const char *choice_event(const struct choice *choice)
{
	return choice->event ?: choice->wakers || choice->min_wait ? EVENT_OFF_CPU : NULL;
}

/* A recording may have memory beside its event. A view shows one or the other. */
static inline bool choice_is_of_memory(const struct choice *choice)
{
	return choice->memory && !(choice->keeps_all && choice_event(choice));
}

/* Fails if the profile lacks what is asked for. `source` is what the message calls it. */
int profile_check_choice(const struct profile *profile, const struct choice *choice,
			 const char *source, struct error *err);

/* Leaves one unit, unless the choice keeps all. What the profile lacks is not chosen. */
void profile_choose(struct profile *profile, const struct choice *choice);

/* The least length from `wanted` on at which a profile's waits can be told apart. */
uint64_t profile_min_wait_for(const struct profile *profile, uint64_t wanted);

bool profile_has_waits_of_unknown_length(const struct profile *profile);

/* For --by process and --by thread, gives each its own context. Otherwise it does nothing. */
void profile_split_tasks(struct profile *profile, const struct grouping *grouping);
