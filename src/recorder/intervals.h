/* The stored intervals of an archive. Selecting and pruning need only the file names. */
#pragma once

#include "profile/merge.h"
#include "profile/timeline.h"
#include "recorder/archive.h"

#define INTERVALS_CONSUMED "consumed"
#define INTERVALS_DRAIN_LOCK "drain.lock"

struct interval {
	uint64_t number;     /* rising, from 1 */
	uint64_t start, end; /* since the epoch */
	uint64_t samples, lost;
	uint64_t size;
};

typedef VEC(struct interval) interval_vec;

bool interval_parse(const char *file, struct interval *interval);

/* A descriptor; or -1, with ENOENT if it has been pruned. */
int interval_open(const struct archive *archive, const struct interval *interval);

/* Appends the undrained intervals, oldest first. Returns the newest, even if it was drained. */
struct interval intervals_list(const struct archive *archive, interval_vec *intervals);

/* On a full disk, it deletes the oldest intervals to make room, and counts them in `dropped`. */
int intervals_store(const struct archive *archive, uint64_t number, const struct profile *profile,
		    uint64_t *dropped, struct error *err);

/* Drops what is older than `keep`, and the oldest while there is more than `max_size`. */
void intervals_prune(const struct archive *archive, uint64_t keep, uint64_t max_size);

/* What its `samples` count, as in a profile. To be freed. */
char *intervals_event(const struct archive *archive, const struct interval *interval);

/* Adds to the merger as much of one interval as is needed. It may change the interval, and must not
 * log. */
struct interval_hook {
	void (*add)(void *data, struct merger *merger, struct profile *interval);
	void *data;
};

/* Merges what they have in a range. Pruned ones are skipped, and a damaged one clears `complete`.
 */
struct profile *intervals_load(const struct archive *archive, const interval_vec *intervals,
			       struct range range, const struct interval_hook *hook,
			       bool *complete);

/* Waits for the drain lock. Returns the descriptor that holds it, or -1. */
int intervals_begin_drain(const struct archive *archive, struct error *err);

/* Atomically marks the intervals as drained, then deletes them. They must be consecutive. */
int intervals_consume(const struct archive *archive, const interval_vec *intervals,
		      struct error *err);
