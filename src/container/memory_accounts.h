/* Each container's memory, from one reading to the next. */
#pragma once

#include "container/settings.h"
#include "container/task_contexts.h"

struct memory_account {
	uint64_t context; /* the id of one that stands for the container */
	char *cgroup;	  /* in the controller's hierarchy; NULL if it has none of its own there */
	bool is_judged, was_measured;
	struct profile_reading now, recorded;
	struct buffer limit_cgroup;
	struct profile_reading first;	    /* if it was there when sampling began */
	uint64_t reclaim_time;		    /* not yet recorded */
	uint64_t kills_seen;		    /* since the first reading */
	uint64_t last_kill, last_kill_kept; /* times: the second is of one whose stacks were kept */
	uint64_t last_kill_limit;
	uint64_t round;
};

/* Set the first two, and zero the rest. */
struct memory_accounts {
	const struct hierarchies *hierarchies;
	struct task_contexts *contexts;
	struct map by_owner;
	struct settings settings;
	uint64_t round;
};

void memory_accounts_deinit(struct memory_accounts *accounts);

/* Borrowed until the next memory_accounts_measure(). */
struct memory_account *memory_accounts_get(struct memory_accounts *accounts,
					   const struct context *context);

/* Times are since the epoch. */
void memory_account_measure(struct memory_accounts *accounts, struct memory_account *account,
			    uint64_t time);

/*
 * Measures the container of every selected context, and forgets the others. The context of one that
 * was killed is kept for some minutes, so that it stays in tables.
 */
void memory_accounts_measure(struct memory_accounts *accounts, uint64_t time);

/* Adds the last readings to the profile: all, or only those that have changed much. */
void memory_accounts_record(struct memory_accounts *accounts, struct profile *profile, bool all);
