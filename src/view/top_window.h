/*
 * top's last few profiles. The table of containers shows the newest; one interval has too few
 * samples for a function's callers, so all that lies below the table shows them together.
 */
#pragma once

#include "view/top_text.h"

/* Zeroed is empty. */
struct window {
	struct profile *profiles[HISTORY_LENGTH]; /* oldest first */
	size_t count;
};

/* Takes the profile. */
void window_add(struct window *window, struct profile *profile);
/* Merges it into the newest, which must be there. */
void window_join(struct window *window, const struct profile *profile);
void window_deinit(struct window *window);

static inline const struct profile *window_newest(const struct window *window)
{
	return window->count ? window->profiles[window->count - 1] : NULL;
}

/* A struct history for each group, by the hash of its printable name. The caller frees them. */
void window_histories(const struct window *window, const struct grouping *grouping,
		      struct map *histories);

/* A part of the window. What is NULL or 0 selects all. */
struct scope {
	const char *group, *process; /* printable */
	const char *filter;	     /* on groups */
	uint64_t pid, tid;
};

struct profile *window_select(const struct window *window, const struct grouping *grouping,
			      struct scope scope);

/* Whether a name passes what the user has typed. */
static inline bool filter_passes(const char *filter, const char *name)
{
	return !filter || strcasestr(name, filter);
}
