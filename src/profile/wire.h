/* The two kinds of protocol buffer field that pprof uses: numbers, and runs of bytes. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
	WIRE_VARINT = 0,
	WIRE_FIXED_64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED_32 = 5
};

void wire_add_varint(struct buffer *out, uint64_t value);

/* 0 is every field's default, and is left out. */
void wire_add_number(struct buffer *out, unsigned int field, uint64_t value);
void wire_add_bytes(struct buffer *out, unsigned int field, const void *bytes, size_t size);

/* Adds `message` as a field, and empties it for the next. */
void wire_add_message(struct buffer *out, unsigned int field, struct buffer *message);

struct wire_field {
	uint64_t number;
	uint64_t value;	     /* 0 for bytes */
	struct cursor bytes; /* empty for a number */
	bool is_bytes;
};

/* False at the end, or with `c` failed. */
static inline bool wire_next(struct cursor *c, struct wire_field *field)
{
	if (!cursor_left(c))
		return false;

	uint64_t key = cursor_uleb(c), type = key & 7;

	*field = (struct wire_field){ .number = key >> 3, .is_bytes = type == WIRE_BYTES };
	if (type == WIRE_VARINT)
		field->value = cursor_uleb(c);
	else if (type == WIRE_FIXED_64 || type == WIRE_FIXED_32)
		field->value = cursor_uint(c, type == WIRE_FIXED_64 ? 8 : 4);
	else if (type == WIRE_BYTES)
		field->bytes = cursor_take(c, cursor_uleb(c));
	else
		cursor_fail(c);
	if (!field->number)
		cursor_fail(c);
	return !c->failed;
}

/* Appends a repeated field's numbers, packed or not. */
bool wire_read_numbers(struct wire_field *field, u64_vec *numbers);
