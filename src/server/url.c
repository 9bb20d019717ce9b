#include "server/url.h"

#include <ctype.h>

#include "base/buffer.h"

char *url_encode(const char *text)
{
	struct buffer encoded = {};

	buffer_clear(&encoded);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (isascii(*at) && (isalnum(*at) || strchr("-._~", *at)))
			buffer_add(&encoded, at, 1);
		else
			buffer_printf(&encoded, "%%%02X", *at);
	}
	return encoded.items;
}

char *url_decode(const char *text)
{
	scoped_buffer decoded = {};

	buffer_clear(&decoded);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		unsigned char byte = *at == '+' ? ' ' : *at;

		if (*at == '%' && isxdigit(at[1]) && isxdigit(at[2])) {
			byte = strtoul((char[]){ (char)at[1], (char)at[2], '\0' }, NULL, 16);
			at += 2;
		}
		if (!byte)
			return NULL;
		buffer_add(&decoded, &byte, 1);
	}
	return take_ptr(decoded.items);
}
