#include "profile/wire.h"

enum {
	VARINT = 0,
	FIXED_64 = 1,
	BYTES = 2,
	FIXED_32 = 5
};

void wire_add_varint(struct buffer *out, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = value | 0x80;
	bytes[size++] = value;
	buffer_add(out, bytes, size);
}

void wire_add_number(struct buffer *out, unsigned int field, uint64_t value)
{
	if (!value)
		return;
	wire_add_varint(out, field << 3 | VARINT);
	wire_add_varint(out, value);
}

void wire_add_bytes(struct buffer *out, unsigned int field, const void *bytes, size_t size)
{
	wire_add_varint(out, field << 3 | BYTES);
	wire_add_varint(out, size);
	buffer_add(out, bytes, size);
}

void wire_add_message(struct buffer *out, unsigned int field, struct buffer *message)
{
	wire_add_bytes(out, field, message->items, message->count);
	buffer_clear(message);
}

bool wire_next(struct cursor *c, struct wire_field *field)
{
	if (!cursor_left(c))
		return false;

	uint64_t key = cursor_uleb(c), type = key & 7;

	*field = (struct wire_field){ .number = key >> 3, .is_bytes = type == BYTES };
	if (type == VARINT)
		field->value = cursor_uleb(c);
	else if (type == FIXED_64 || type == FIXED_32)
		field->value = cursor_uint(c, type == FIXED_64 ? 8 : 4);
	else if (type == BYTES)
		field->bytes = cursor_take(c, cursor_uleb(c));
	else
		cursor_fail(c);
	if (!field->number)
		cursor_fail(c);
	return !c->failed;
}

bool wire_read_numbers(struct wire_field *field, u64_vec *numbers)
{
	if (!field->is_bytes)
		vec_push(numbers, field->value);
	while (cursor_left(&field->bytes))
		vec_push(numbers, cursor_uleb(&field->bytes));
	return !field->bytes.failed;
}
