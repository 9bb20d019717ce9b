#pragma once

#include "profile/diff.h"

/* One SVG that needs nothing else. `subject` is what was selected, for its heading. */
void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out);
void flame_write_diff(const struct diff *diff, const char *subject, FILE *out);
