/* The live table: containers above, the selected one's hottest functions below. */
#pragma once

#include "base/error.h"
#include "profile/quality.h"
#include "profile/source.h"
#include "profile/table.h"

struct top_options {
	struct fold_style style;
	enum table_order order;
	uint64_t interval, first_interval;
	size_t max_rows; /* 0 for all */
	bool all;
	int quit_fd; /* readable when it is time to go */
};

/* Whether stdout is a terminal that can show it. */
bool top_screen_is_possible(void);

/* Runs until the user quits. Every profile shown is added to `quality`. */
int top_screen_run(const struct profile_source *source, const struct top_options *options,
		   struct quality *quality, struct error *err);
