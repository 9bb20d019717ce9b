/* Checks the selectors against this machine. */
#pragma once

#include "base/intern.h"
#include "cli/options.h"
#include "container/hierarchy.h"

struct selection {
	struct hierarchies hierarchies;
	struct interner paths; /* behind the selector's cgroups */
};

#define scoped_selection scoped(selection_deinit) struct selection

/* Completes options->selector. `selection` can be deinitialised even after a failure. */
int selection_init(struct selection *selection, struct options *options, struct error *err);
void selection_deinit(struct selection *selection);

/* What is selected, in words for a heading; to be freed. */
char *selection_describe(const struct options *options);

/* The options that name a stored source, each after a space, to be freed. NULL for a live one. */
char *selection_source_options(const struct options *options);
