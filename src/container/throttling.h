/* What CPU limits did to the contexts between one measurement and the next. */
#pragma once

#include "container/settings.h"
#include "container/task_contexts.h"

/* Zeroed is ready. */
struct limits {
	struct map readings; /* the last struct cpu_limit, by its id */
	struct settings settings;
};

void limits_deinit(struct limits *limits);

/* Sets the `limit` of each struct context in the map. Its string is borrowed until the next call.
 */
void limits_measure(struct limits *limits, const struct hierarchies *hierarchies,
		    const struct map *contexts);
