/* A method's name as Java writes it, and its lines. */
#include <ctype.h>

#include "base/text.h"
#include "runtimes/hotspot/hotspot.h"

#define SURROGATE_BYTES 6
#define LONG_ENTRY 0xff

static size_t count_digits(const char *text)
{
	return strspn(text, "0123456789");
}

/*
 * How much of this differs between runs: the address of a hidden class, or the number of a lambda's
 * or a generated accessor's. `name` is what came before.
 */
static size_t count_unstable(const struct buffer *name, const char *text)
{
	if (text_after(text, "+0x"))
		return 3 + strspn(text + 3, "0123456789abcdef");
	if (*text == '$' && text_ends_with(name->items, "$$Lambda") && count_digits(text + 1))
		return 1 + count_digits(text + 1);
	if (isdigit((unsigned char)*text) && strstr(name->items, "reflect.Generated") &&
	    text_ends_with(name->items, "Accessor"))
		return count_digits(text);
	return 0;
}

/* A class file has a character beyond 16 bits as two surrogates, each in the form of UTF-8. */
static uint32_t surrogate_pair(const uint8_t *bytes)
{
	if (strnlen((const char *)bytes, SURROGATE_BYTES) < SURROGATE_BYTES || bytes[0] != 0xed ||
	    bytes[1] >> 4 != 0xa || bytes[3] != 0xed || bytes[4] >> 4 != 0xb)
		return 0;
	return 0x10000 + ((bytes[1] & 15) << 16 | (bytes[2] & 63) << 10 | (bytes[4] & 15) << 6 |
			  (bytes[5] & 63));
}

void hotspot_tidy_name(struct buffer *name)
{
	scoped_free char *raw = mem_strdup(name->items);
	bool is_method = strchr(raw, '.');

	buffer_clear(name);
	for (const char *at = raw; *at;) {
		size_t skipped = count_unstable(name, at);
		uint32_t character = surrogate_pair((const uint8_t *)at);

		if (character)
			text_add_character(name, character);
		else if (!skipped)
			buffer_add(name, *at == '/' && is_method ? "." : at, 1);
		at += character ? SURROGATE_BYTES : MAX(skipped, 1);
	}
}

/* In UNSIGNED5, with the sign in the lowest bit. */
static int32_t read_step(struct cursor *table, unsigned int excluded)
{
	uint32_t sum = 0;

	for (int i = 0, byte = UINT8_MAX; i < 5 && byte >= 192; i++) {
		byte = cursor_u8(table);
		sum += (byte - excluded) << 6 * i;
	}
	return (int32_t)(sum >> 1 ^ -(sum & 1));
}

static int compare_ends(const void *a, const void *b)
{
	uint64_t x = ((const struct line_range *)a)->end, y = ((const struct line_range *)b)->end;

	return (x > y) - (x < y);
}

/* Each entry says where a line starts, by steps from the last: five bits and three, or long ones.
 */
void hotspot_read_lines(unsigned int version, struct cursor table, uint64_t first_line,
			line_range_vec *ranges)
{
	scoped_vec line_range_vec starts = {};
	uint32_t index = 0, line = 0;

	for (uint8_t byte; (byte = cursor_u8(&table));) {
		index += byte == LONG_ENTRY ? read_step(&table, version >= FIRST_WITHOUT_ZEROS)
					    : byte >> 3;
		line += byte == LONG_ENTRY ? read_step(&table, version >= FIRST_WITHOUT_ZEROS)
					   : byte & 7;
		vec_push(&starts, (struct line_range){ index, line });
	}
	vec_sort(&starts, compare_ends);
	/* A position counts from 1. One that is not known is 0, and gets the first line. */
	for (size_t i = 0; i < starts.count; i++)
		vec_push(ranges,
			 (struct line_range){ i + 1 < starts.count ? starts.items[i + 1].end + 1
								   : FRAME_OFFSET_MASK,
					      starts.items[i].line });
}
