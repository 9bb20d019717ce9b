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

/* The first batch that has been refused, or that has not. NULL if there is none. */
struct batch *queue_find(const struct progress *progress, bool is_refused);

/* Returns whether the batch is still there, and goes on. */
bool queue_settle(struct progress *progress, struct batch *batch,
		  const struct delivery_report *report);
