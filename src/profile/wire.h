/* The two kinds of protocol buffer field that pprof uses: numbers, and runs of bytes. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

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
bool wire_next(struct cursor *c, struct wire_field *field);

/* Appends a repeated field's numbers, packed or not. */
bool wire_read_numbers(struct wire_field *field, u64_vec *numbers);
