/* --since, --until and their kin, as people type them. */
#pragma once

#include "profile/timeline.h"

#define TIME_BOUND_CHOICES                                                                         \
	"a time such as 10m (ago), 14:05, 2026-01-31T14:05:00Z or +2.5s (from the start)"

bool time_bound_parse(struct time_bound *bound, const char *text);

/* A..B, where either may be left out. */
bool time_range_parse(struct time_range *range, const char *text);

/* Fails if it is certain to be empty. */
int time_range_check_order(const struct time_range *range, struct error *err);

/* The error for a range that misses all that `source` covers. It joins `covered`. Returns -1. */
int time_range_refuse(const char *source, range_vec *covered, struct error *err);
