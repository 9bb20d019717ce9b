/* Containers as `ps` prints them, and as JSON for `ps` and `top`. */
#pragma once

#include "profile/table.h"

void listing_print(const struct table *table, FILE *out);
void listing_print_json(const struct table *table, bool with_usage, FILE *out);
