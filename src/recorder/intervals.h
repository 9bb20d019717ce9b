/* The stored intervals of an archive. Their names say enough to choose, prune and sum them. */
#pragma once

#include "profile/profile.h"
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

/* Appends those that are not consumed, oldest first. Returns the newest that there ever was. */
struct interval intervals_list(const struct archive *archive, interval_vec *intervals);

/* Makes room by dropping the oldest, and adds to `dropped` how many a full disk cost. */
int intervals_store(const struct archive *archive, uint64_t number, const struct profile *profile,
		    uint64_t *dropped, struct error *err);

/* Drops what is older than `keep`, and the oldest while there is more than `max_size`. */
void intervals_prune(const struct archive *archive, uint64_t keep, uint64_t max_size);

/* Their sum. One pruned meanwhile is left out. So is a damaged one, which clears `complete`. */
struct profile *intervals_load(const struct archive *archive, const interval_vec *intervals,
			       bool *complete);

/* Waits until no other drainer is at work. Returns a descriptor that holds the turn, or -1. */
int intervals_begin_drain(const struct archive *archive, struct error *err);

/* All at once. They must be a run with no gaps. */
int intervals_consume(const struct archive *archive, const interval_vec *intervals,
		      struct error *err);
