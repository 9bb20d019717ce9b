/* One SVG that needs nothing else. `subject` is what was selected, for its heading. */
#pragma once

#include "profile/diff.h"
#include "profile/totals.h"

void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out);

/* For samples that have been folded already, best with their libraries. */
struct flame_data {
	const struct folded *folded;
	struct totals totals;
	const struct profile *profile; /* for its event, its times and its memory */
};

void flame_write_folded(const struct flame_data *data, const char *subject, FILE *out);
void flame_write_diff(const struct diff *diff, const char *subject, FILE *out);
