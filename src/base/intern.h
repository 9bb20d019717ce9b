/*
 * Keeps one copy of each distinct run of bytes, so that equal values are equal pointers. Copies
 * are aligned for any integer, end in a NUL, and live as long as the interner. Zeroed is empty.
 */
#pragma once

#include "base/map.h"

struct interner {
	struct map index;
	struct intern_block *block; /* the newest */
};

#define scoped_interner scoped(interner_deinit) struct interner

void interner_deinit(struct interner *interner);

/* A struct's padding is compared too: zero it. */
const void *intern_bytes(struct interner *interner, const void *bytes, size_t size);

/* NULL gives NULL. */
const char *intern_string(struct interner *interner, const char *text);

/* Zeroed memory with the interner's lifetime, shared with nothing. */
void *interner_alloc(struct interner *interner, size_t size);
