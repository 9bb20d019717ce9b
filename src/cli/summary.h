#pragma once

#include "profile/quality.h"

/* What ends every run: how good the profile is, and the one thing that would most improve it. */
void summary_print(const struct quality *quality, uint64_t duration);
