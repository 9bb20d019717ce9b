/* Running totals for each container, in Prometheus' text format. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Zeroed is empty. */
struct metrics {
	struct map series; /* by the hash of the container's name */
	uint64_t taken, lost;
	bool has_waits;
	char *event;
};

/* A container that `profile` no longer lists has ended. Its series stay for one more scrape. */
void metrics_add(struct metrics *metrics, const struct profile *profile);
void metrics_write(const struct metrics *metrics, FILE *out);
void metrics_deinit(struct metrics *metrics);
