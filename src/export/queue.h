/* What a pusher sends next, and what becomes of a batch after each request. It does no I/O. */
#pragma once

#include "export/delivery.h"

struct batching {
	uint64_t now;	 /* since the epoch */
	uint64_t length; /* the time that a batch should cover */
	uint64_t max_age;
	bool takes_rest; /* a shorter batch will do */
};

/* Starts afresh if the cursor is of an earlier recorder with this name. */
void queue_match_store(struct progress *progress, const interval_vec *stored, uint64_t newest);

/* Counts as missed, and removes, the batches that can no longer be sent. */
void queue_drop_expired(struct progress *progress, const interval_vec *stored,
			const struct batching *batching);

/* Adds a batch of the next intervals, if enough are stored. */
void queue_add_batch(struct progress *progress, const interval_vec *stored,
		     const struct batching *batching);

enum lane {
	LANE_FRESH,
	LANE_SUSPECT, /* it was in a request that was refused, perhaps for another's sake */
	LANE_REFUSED, /* again, by itself */
};

static inline enum lane batch_lane(const struct batch *batch)
{
	return (enum lane)MIN(batch->refusals, (uint64_t)LANE_REFUSED);
}

/* The first batch of a lane, or NULL. */
struct batch *queue_find(const struct progress *progress, enum lane lane);

/* Returns whether the batch is still there, and goes on. */
bool queue_settle(struct progress *progress, struct batch *batch,
		  const struct delivery_report *report);
