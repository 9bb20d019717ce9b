/* Containers as `ps` prints them, and as JSON for `ps` and `top`. */
#pragma once

#include "analysis/quality.h"
#include "profile/table.h"

void listing_print(const struct table *table, FILE *out);

/* With the quality of the same profile, rows have their usage too. With NULL, only their labels. */
void listing_print_json(const struct table *table, const struct quality *quality, FILE *out);
