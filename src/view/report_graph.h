/*
 * One kind of sample, as the report's script reads it: a call tree, and for each node the times at
 * which it was a stack's end.
 *
 * If that is too large, times are kept in longer steps, and the rarest stacks lose their middle.
 * No sample is dropped or moved, so each frame that is left, and each function's own time, is
 * exact.
 */
#pragma once

#include <json.h>

#include "profile/fold.h"
#include "profile/memory.h"

#define MARK_RARE "[rare callers]"

struct report_graph_options {
	const struct fold_style *style;
	size_t room; /* for the numbers, once they are gzipped */
	/* In milliseconds since the epoch; 0 if the samples have no times. */
	uint64_t origin;
	struct range extent;
};

/* Appends the numbers, and returns what the script needs to read them. */
struct json_object *report_graph_pack(const sample_vec *samples,
				      const struct report_graph_options *options,
				      struct buffer *numbers);
