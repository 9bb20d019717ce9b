#include "view/markup.h"

#include "base/text.h"

static const char *entity_for(char character)
{
	switch (character) {
	case '<':
		return "&lt;";
	case '>':
		return "&gt;";
	case '&':
		return "&amp;";
	case '"':
		return "&#34;";
	default:
		return NULL;
	}
}

size_t markup_length(const char *text)
{
	size_t length = 0;

	for (; *text; text++)
		length += entity_for(*text) ? strlen(entity_for(*text)) : 1;
	return length;
}

void markup_write_start(const char *text, size_t limit, FILE *out)
{
	for (size_t i = 0; text[i] && (i < limit || (text[i] & 0xc0) == 0x80); i++) {
		if (entity_for(text[i]))
			fputs(entity_for(text[i]), out);
		else
			putc(text[i], out);
	}
}

void markup_write(const char *text, FILE *out)
{
	scoped_buffer printable = {};

	text_add_printable(&printable, text);
	markup_write_start(printable.items ?: "", SIZE_MAX, out);
}
