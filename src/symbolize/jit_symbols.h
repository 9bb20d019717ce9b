/* The names of one process's generated code. Where an address is reused, the newest wins. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define MAX_JIT_NAME 1024	  /* a longer one is cut */
#define MAX_JIT_MEMORY (32 * MIB) /* past this, the oldest names are forgotten */

/* Zeroed is empty. */
struct jit_symbols {
	void *by_address; /* a tsearch() tree */
	struct jit_symbol *oldest, *newest;
	size_t memory;
};

void jit_symbols_deinit(struct jit_symbols *symbols);
void jit_symbols_add(struct jit_symbols *symbols, uint64_t start, uint64_t size, const char *name,
		     size_t length);

void jit_symbols_trim(struct jit_symbols *symbols, size_t memory);

/* Borrowed until the next change; or NULL. */
const char *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address);
