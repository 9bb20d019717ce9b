#include "profile/wire.h"

#define LONGEST_VARINT 10

void wire_add_varint(struct buffer *out, uint64_t value)
{
	vec_reserve(out, LONGEST_VARINT + 1);
	for (; value >= 0x80; value >>= 7)
		out->items[out->count++] = (char)(value | 0x80);
	out->items[out->count++] = (char)value;
	out->items[out->count] = '\0';
}

void wire_add_number(struct buffer *out, unsigned int field, uint64_t value)
{
	if (!value)
		return;
	wire_add_varint(out, field << 3 | WIRE_VARINT);
	wire_add_varint(out, value);
}

void wire_add_bytes(struct buffer *out, unsigned int field, const void *bytes, size_t size)
{
	wire_add_varint(out, field << 3 | WIRE_BYTES);
	wire_add_varint(out, size);
	buffer_add(out, bytes, size);
}

void wire_add_message(struct buffer *out, unsigned int field, struct buffer *message)
{
	wire_add_bytes(out, field, message->items, message->count);
	buffer_clear(message);
}

bool wire_read_numbers(struct wire_field *field, u64_vec *numbers)
{
	if (!field->is_bytes)
		vec_push(numbers, field->value);
	while (cursor_left(&field->bytes))
		vec_push(numbers, cursor_uleb(&field->bytes));
	return !field->bytes.failed;
}
