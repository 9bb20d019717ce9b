#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_BUILD_ID 64

struct build_id {
	uint32_t size; /* 0 for none */
	uint8_t bytes[MAX_BUILD_ID];
};

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}
