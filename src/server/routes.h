/* The paths whose replies are built from samples, and how each is rendered. */
#pragma once

#include "server/metrics.h"
#include "server/query.h"
#include "view/top_window.h"

/* What the server keeps from one interval to the next. */
struct server_state {
	const char *subject; /* what the server selected, in words */
	const char *source;  /* as in why_options */
	struct choice choice;
	struct metrics metrics;
	char *pushes; /* their metrics, for a route that shows them */
	struct window recent;
};

struct route {
	const char *path, *type;
	uint64_t seconds; /* the default; 0 for a route that takes no profile */
	void (*write)(const struct server_state *state, const struct query *query,
		      const struct profile *profile, FILE *out);
	const char *disposition; /* the Content-Disposition header, or NULL */
	bool keeps_all;		 /* as in a choice */
	int (*check)(const struct profile *profile, struct error *err); /* or NULL */
	bool has_script, shows_pushes;
	bool has_json; /* the query may ask for that */
};

/* NULL if there is none. */
const struct route *route_find(const char *path);
