/* top on the full screen. */
#pragma once

#include <sys/types.h>

#include "analysis/quality.h"
#include "base/error.h"
#include "profile/choose.h"
#include "profile/source.h"
#include "profile/table.h"

#define EXPLAIN_SECONDS 5

struct top_options {
	struct choice choice;
	struct fold_style style;
	enum table_order order;
	uint64_t interval, first_interval;
	size_t max_rows; /* 0 for all */
	bool all;
	int quit_fd;	     /* readable when it is time to go */
	const char *subject; /* what is selected, in words */
	/* Writes a flame graph to a new file, and returns its name, to be freed. */
	char *(*save)(const struct profile *profile, const struct fold_style *style,
		      const char *subject, struct error *err);
	const char *source, *cluster; /* as in why_options */
	/*
	 * Starts a process that samples these contexts for EXPLAIN_SECONDS, and writes its findings
	 * to
	 * `*fd`. Returns its pid, or -1. NULL if nothing can be sampled.
	 */
	pid_t (*explain)(const void *data, const struct profile *selected,
			 const struct grouping *grouping, int *fd, struct error *err);
	const void *explain_data;
};

/* Runs until the user quits. Every profile shown is added to `quality`. */
int top_screen_run(const struct profile_source *source, const struct top_options *options,
		   struct quality *quality, struct error *err);
