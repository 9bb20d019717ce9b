/*
 * Pushes a recorder's intervals, or one profile. It only reads the store, so it never holds up
 * sampling, and the store is its only buffer.
 */
#pragma once

#include "export/delivery.h"

struct pusher_options {
	struct target *target;
	const struct grouping *grouping;
	/* What is pushed: a profile, or else a store, which is replaced if its recorder is. */
	const struct profile *profile;
	struct archive *store;
	void (*select)(const void *data, struct profile **profile); /* as in a delivery */
	const void *data;
	bool once;   /* it ends when all is sent, and fails if that cannot be done */
	int quit_fd; /* once it is readable, there are a few seconds left to send the rest */
};

int pusher_run(const struct pusher_options *options, struct error *err);
