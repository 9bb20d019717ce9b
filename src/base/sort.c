/* A radix sort, from the lowest digit. It skips the digits in which all keys agree. */
#include "base/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/mem.h"

#define DIGIT_BITS 10
#define DIGITS (1U << DIGIT_BITS)

static void sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, size_t words, int shift)
{
	const uint64_t *end = from + count * words;
	size_t places[DIGITS] = {};

	for (const uint64_t *item = from; item < end; item += words)
		places[(*item >> shift) % DIGITS] += words;
	for (size_t digit = 0, sum = 0; digit < DIGITS; digit++) {
		sum += places[digit];
		places[digit] = sum - places[digit];
	}
	for (const uint64_t *item = from; item < end; item += words) {
		size_t *place = &places[(*item >> shift) % DIGITS];

		memcpy(to + *place, item, words * sizeof(*item));
		*place += words;
	}
}

void sort_by_first_u64(void *items, size_t count, size_t size)
{
	size_t words = size / sizeof(uint64_t);
	uint64_t *from = items, differing = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		differing |= from[i * words] ^ from[0];
		is_sorted &= from[i * words] >= from[(i - 1) * words];
	}
	if (is_sorted)
		return;

	scoped_free uint64_t *spare = mem_resize(NULL, count, size);

	for (int shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		uint64_t *to = from == items ? spare : items;

		shift += __builtin_ctzll(differing >> shift);
		sort_by_digit(from, to, count, words, shift);
		from = to;
	}
	if (from != items)
		memcpy(items, from, count * size);
}
