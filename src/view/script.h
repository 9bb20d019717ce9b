/* A profile in the text format of `perf script`, for the many tools that import that. */
#pragma once

#include "base/error.h"
#include "profile/fold.h"

#define MAX_SCRIPT_RECORDS 20000000

/* Fails if it has no times at all, or too many samples. */
int script_write(const struct profile *profile, const struct fold_style *style, FILE *out,
		 struct error *err);
