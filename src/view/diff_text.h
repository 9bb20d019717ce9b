#pragma once

#include "profile/diff.h"

/* At most `max_rows` functions, those that changed most first. */
void diff_print(const struct diff *diff, size_t max_rows, FILE *out);
void diff_print_json(const struct diff *diff, size_t max_rows, FILE *out);
