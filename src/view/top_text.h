/* top's rows as text, for the live screen and for --once alike. */
#pragma once

#include "profile/table.h"

/* A `width` of 0 cuts nothing. */
struct top_layout {
	size_t name_width, function_width;
};

struct top_layout top_layout_for(const struct table *table, size_t width);

/* These replace `line`. */
void top_format_heading(const struct top_layout *layout, struct buffer *line);
void top_format_row(const struct top_layout *layout, const struct table_row *row,
		    struct buffer *line);
void top_format_function(const struct table_row *row, const struct table_function *function,
			 struct buffer *line);

#define TOP_FUNCTION_HEADING " SELF%  TOTAL%  FUNCTION"

void top_print(const struct table *table, size_t width, FILE *out);
