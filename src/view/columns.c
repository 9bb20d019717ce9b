#include "view/columns.h"

#include <wchar.h>

/* Returns the length of the first character. Outside a UTF-8 locale each counts one column. */
static size_t measure(const char *text, size_t *width)
{
	size_t length = 1;
	wchar_t character;

	while ((text[length] & 0xc0) == 0x80)
		length++;
	*width = mbrtowc(&character, text, length, &(mbstate_t){}) == length &&
				 wcwidth(character) >= 0
			 ? wcwidth(character)
			 : 1;
	return length;
}

size_t columns_width(const char *text)
{
	size_t total = 0, width;

	for (; *text; total += width)
		text += measure(text, &width);
	return total;
}

void columns_add(struct buffer *line, const char *text, size_t width)
{
	const size_t dots = 2;
	size_t left = columns_width(text), used = 0;
	bool cut = left > width;
	size_t room = cut ? width - MIN(width, dots) : width, head = cut ? room / 3 : room;

	for (size_t one, length; *text; text += length, left -= one) {
		length = measure(text, &one);
		if (cut && used + one > head) {
			buffer_add(line, "..", width - room);
			used += width - room;
			cut = false;
		}
		if (cut || used + left <= width) {
			buffer_add(line, text, length);
			used += one;
		}
	}
	buffer_printf(line, "%*s", (int)(width - used), "");
}

void columns_add_start(struct buffer *line, const char *text, size_t width)
{
	for (size_t one, length; *text && (length = measure(text, &one), one <= width);
	     text += length, width -= one)
		buffer_add(line, text, length);
	buffer_printf(line, "%*s", (int)width, "");
}

void columns_add_bytes(struct buffer *line, uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double value = (double)bytes / 1024;

	for (; value >= 999.5; unit++)
		value /= 1024;
	if (bytes)
		buffer_printf(line, "%.*f%c", value < 9.95, value, *unit);
	else
		buffer_add_string(line, "0");
}
