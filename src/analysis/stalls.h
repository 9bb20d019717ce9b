/* What the two rules for stalls share. A stall is a long pause or CPU burst in a quick thread. */
#pragma once

#include "analysis/rules.h"

/* In microseconds. */
#define STALL_TIME 100000

/* The stalls in one place. */
struct stalls {
	struct trace trace;
	range_vec times;
	uint64_t time, longest;	     /* in microseconds */
	const struct doing *example; /* of the longest */
};

void stalls_add(struct stalls *stalls, struct range when, uint64_t time, const struct doing *doing);
void stalls_destroy(void *stalls);

/* One may be chance, or start-up, unless it is very long. */
bool stalls_are_notable(const struct stalls *stalls);

/* Fills `quick` with the group's threads that mostly do many small things, by their addresses. */
void stalls_list_quick_threads(const struct why *why, const struct group *group, struct map *quick);

/* `what` is a noun, such as "CPU burst". */
struct finding *stalls_report(struct why *why, struct group *group, struct stalls *stalls,
			      const char *what, const char *stack_label);
struct range stalls_longest(const struct stalls *stalls);
