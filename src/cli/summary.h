#pragma once

#include "analysis/quality.h"

/* What ends every run: how good the profile is, and for groups that fall short, what would help. */
void summary_print(const struct quality *quality, uint64_t duration);

/* Only its first line, for memory. */
void summary_print_memory(const struct quality *quality);

/* For a profile of memory: says so where what it shows is not of its end. */
void summary_print_moments(const struct profile *profile);
