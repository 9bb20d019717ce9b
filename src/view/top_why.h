/* The text of top's page of findings. */
#pragma once

#include <sys/types.h>

#include "view/top_screen.h"
#include "view/top_window.h"

/* Zeroed is ready. */
struct top_why {
	struct window with_kills; /* the last profiles that had one */
	struct window
		with_waits; /* the last profiles as they came, if they have more than is shown */
	struct buffer text;
	pid_t sampler; /* a process that is sampling waits, or 0 */
	int fd;	       /* its output */
};

void top_why_deinit(struct top_why *why);

/* Call it with each profile, before that is narrowed to what is shown. */
void top_why_note(struct top_why *why, const struct profile *profile);

/* Finds out about one group. If that takes sampling, the text grows as `fd` becomes readable. */
void top_why_begin(struct top_why *why, const struct window *window,
		   const struct top_options *options, const struct fold_style *style,
		   const char *group);
void top_why_read(struct top_why *why);
void top_why_end(struct top_why *why);
