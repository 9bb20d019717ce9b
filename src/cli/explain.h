/* For top's key: waits cost too much to be sampled all the time, so another ctrprof does on demand.
 */
#pragma once

#include "cli/options.h"

/* As top_options.explain. `options` are top's own. */
pid_t explain_start(const void *options, const struct profile *selected,
		    const struct grouping *grouping, int *fd, struct error *err);
