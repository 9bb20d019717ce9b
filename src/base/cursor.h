/*
 * Every foreign byte is read through a cursor. A read past the end gives zero and sets `failed`,
 * which sticks, so a parser reads a whole record and checks once. Integers are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *base;
	size_t at, size;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .base = bytes, .size = bytes ? size : 0 };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->size - c->at;
}

static inline void cursor_fail(struct cursor *c)
{
	c->failed = true;
	c->at = c->size;
}

/* The next `size` bytes in place, or NULL. */
static inline const void *cursor_bytes(struct cursor *c, uint64_t size)
{
	if (c->failed || !c->base || size > cursor_left(c)) {
		cursor_fail(c);
		return NULL;
	}
	c->at += size;
	return c->base + c->at - size;
}

static inline bool cursor_copy(struct cursor *c, void *out, size_t size)
{
	const void *bytes = cursor_bytes(c, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
	return bytes;
}

/* A second cursor over the same bytes, at an absolute position. */
static inline struct cursor cursor_at(const struct cursor *c, uint64_t position)
{
	struct cursor moved = cursor_over(c->base, c->size);

	cursor_bytes(&moved, position);
	return moved;
}

/* Skips `size` bytes and returns a cursor that ends with them. Positions stay absolute. */
static inline struct cursor cursor_take(struct cursor *c, uint64_t size)
{
	struct cursor part = *c;

	if (cursor_bytes(c, size))
		part.size = c->at;
	else
		cursor_fail(&part);
	return part;
}

/* `size` is at most 8. */
static inline uint64_t cursor_uint(struct cursor *c, size_t size)
{
	uint64_t value = 0;

	cursor_copy(c, &value, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	return cursor_uint(c, 1);
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	return cursor_uint(c, 2);
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	return cursor_uint(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	return cursor_uint(c, 8);
}

static inline uint64_t cursor_leb(struct cursor *c, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(c);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_fail(c);
	return 0;
}

#define cursor_uleb(c) cursor_leb(c, false)
#define cursor_sleb(c) ((int64_t)cursor_leb(c, true))

/* A NUL-terminated string in place; "" on failure. */
static inline const char *cursor_string(struct cursor *c)
{
	const uint8_t *end = cursor_left(c) ? memchr(c->base + c->at, 0, cursor_left(c)) : NULL;
	const char *text = cursor_bytes(c, end ? (size_t)(end - c->base) - c->at + 1 : UINT64_MAX);

	return text ?: "";
}
