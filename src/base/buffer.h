/* Growing bytes, always followed by a NUL that is not counted. Zeroed is empty. */
#pragma once

#include "base/vec.h"

struct buffer {
	char *items;
	size_t count, capacity;
};

#define scoped_buffer scoped_vec struct buffer

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_string(struct buffer *buffer, const char *text);
printf_like(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Empties the buffer and keeps its memory; `items` is then "". */
void buffer_clear(struct buffer *buffer);
