/* Running totals for each container, in Prometheus' text format. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "recorder/archive.h"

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

/* Appends the series of each target that the recorder is pushed to. */
void metrics_add_pushes(const struct archive *store, struct buffer *text);

/* For the two files that write metrics. A label whose value is NULL is left out. */
void metrics_add_label(struct buffer *labels, const char *key, const char *value);
void metrics_add_family(struct buffer *text, const char *name, const char *help);
