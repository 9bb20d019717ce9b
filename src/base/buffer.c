#include "base/buffer.h"

#include <stdarg.h>

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	vec_reserve(buffer, size + 1);
	if (size)
		memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
	buffer->items[buffer->count] = '\0';
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t length = MAX(vsnprintf(NULL, 0, format, args), 0);
	va_end(args);

	vec_reserve(buffer, length + 1);
	va_start(args, format);
	vsnprintf(buffer->items + buffer->count, length + 1, format, args);
	va_end(args);
	buffer->count += length;
}

void buffer_clear(struct buffer *buffer)
{
	buffer->count = 0;
	buffer_add(buffer, "", 0);
}
