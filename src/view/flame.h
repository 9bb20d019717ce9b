#pragma once

#include "profile/fold.h"

/* One SVG that needs nothing else. `subject` says what was profiled. */
void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out);
