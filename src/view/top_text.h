/* top's rows as text, for the live screen and for --once alike. */
#pragma once

#include "profile/table.h"

#define HISTORY_LENGTH 8

/* A group's counts a second in the last intervals, oldest first. */
struct history {
	double rates[HISTORY_LENGTH];
	size_t length;
};

struct top_layout {
	const struct table *table;
	unsigned int columns; /* a bit for each that is shown */
	bool is_tight;	      /* headings are short */
	size_t name_width, function_width;
};

/* A `width` of 0 cuts nothing. Where room is short, the least useful columns are left out. */
struct top_layout top_layout_for(const struct table *table, size_t width, bool with_history);

/* These replace `line`. `history` may be NULL. */
void top_format_heading(const struct top_layout *layout, struct buffer *line);
void top_format_row(const struct top_layout *layout, const struct table_row *row,
		    const struct history *history, struct buffer *line);

void top_print(const struct table *table, size_t width, FILE *out);
