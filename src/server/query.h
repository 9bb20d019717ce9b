/* What a request for a profile asks for. */
#pragma once

#include "base/error.h"
#include "profile/choose.h"
#include "profile/fold.h"
#include "profile/selector.h"
#include "profile/time_options.h"

#define MAX_SECONDS 300

struct query {
	struct selector selector; /* its cgroups are as they were typed */
	struct fold_style style;
	struct choice choice;
	struct time_range range;
	struct buffer range_options; /* the same, as for the command line */
	uint64_t seconds;
	bool wait, json, keep;
	struct interner strings;
};

/* From a URL's query, which may be NULL. `query` has its defaults, and is otherwise zeroed. */
int query_parse(struct query *query, const char *text, struct error *err);
void query_deinit(struct query *query);

/* Leaves in `profile` what the query selects and chooses. Fails if it lacks that kind of sample. */
int query_apply(const struct query *query, struct profile *profile, struct error *err);
