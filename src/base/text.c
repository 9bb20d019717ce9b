#include "base/text.h"

#include <ctype.h>

/* The length of the valid UTF-8 sequence at `s`, or 0. */
static size_t decode(const unsigned char *s, uint32_t *code)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	*code = s[0];
	if (s[0] < 0x80)
		return 1;
	if (s[0] < 0xc0 || s[0] > 0xf4)
		return 0;

	size_t length = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;

	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* C0 and C1 controls, line separators, direction overrides, and the two that XML forbids. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
	       code == 0xfffe || code == 0xffff;
}

void text_add_printable(struct buffer *out, const char *text)
{
	const char *clean = text;

	while (*text) {
		if (*text >= ' ' && *text <= '~') {
			text++;
			continue;
		}

		uint32_t code;
		size_t length = decode((const unsigned char *)text, &code);

		if (!length || is_control(code)) {
			buffer_add(out, clean, text - clean);
			buffer_add(out, "?", 1);
			clean = text + (length ?: 1);
		}
		text += length ?: 1;
	}
	buffer_add(out, clean, text - clean);
}

void text_add_name(struct buffer *out, const char *text)
{
	size_t start = out->count;

	text_add_printable(out, text);
	for (char *at = out->items + start; (at = strchr(at, ';'));)
		*at = ':';
}

void text_add_quoted(struct buffer *out, const char *text)
{
	const char *safe =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
	bool is_plain = *text && !text[strspn(text, safe)];

	buffer_add(out, "'", !is_plain);
	for (; *text; text++)
		buffer_printf(out, *text == '\'' ? "'\\%c'" : "%c", *text);
	buffer_add(out, "'", !is_plain);
}

void text_add_option(struct buffer *out, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(out, " --%s ", name);
	text_add_quoted(out, value);
}

void text_add_character(struct buffer *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	if (!character || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
		character = '?';

	size_t more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buffer_add(out, &(uint8_t){ leads[more] | character >> 6 * more }, 1);
	while (more--)
		buffer_add(out, &(uint8_t){ 0x80 | (character >> 6 * more & 0x3f) }, 1);
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) ? NULL : text + length;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

bool text_cut_suffix(char *text, const char *suffix)
{
	bool found = text_ends_with(text, suffix) && strlen(text) > strlen(suffix);

	if (found)
		text[strlen(text) - strlen(suffix)] = '\0';
	return found;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool text_to_u64(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

void text_hex(char *out, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (const uint8_t *byte = bytes; size--; byte++) {
		*out++ = digits[*byte >> 4];
		*out++ = digits[*byte & 0xf];
	}
	*out = '\0';
}

unsigned int text_distance(const char *a, const char *b)
{
	unsigned int row[256];
	size_t rows = strnlen(a, ARRAY_SIZE(row) - 1), columns = strnlen(b, ARRAY_SIZE(row) - 1);

	for (size_t j = 0; j < ARRAY_SIZE(row); j++)
		row[j] = j;
	for (size_t i = 0; i < rows; i++) {
		unsigned int diagonal = row[0]++;

		for (size_t j = 1; j <= columns; j++) {
			unsigned int replaced = diagonal + (a[i] != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[columns];
}
