/* top on the full screen. */
#pragma once

#include "analysis/quality.h"
#include "base/error.h"
#include "profile/source.h"
#include "profile/table.h"

struct top_options {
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
};

/* Runs until the user quits. Every profile shown is added to `quality`. */
int top_screen_run(const struct profile_source *source, const struct top_options *options,
		   struct quality *quality, struct error *err);
