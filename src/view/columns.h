/* Text in columns, measured as a terminal shows it. All text is printable UTF-8. */
#pragma once

#include "base/buffer.h"

size_t columns_width(const char *text);

/* Appends text padded or cut to `width`. It is cut in the middle: both ends of a name matter. */
void columns_add(struct buffer *line, const char *text, size_t width);

/* The same, but only its end is cut, with no mark: for cells of a few columns. */
void columns_add_start(struct buffer *line, const char *text, size_t width);

/* Appends a size in at most four columns, such as "980K" or "1.5G". */
void columns_add_bytes(struct buffer *line, uint64_t bytes);
