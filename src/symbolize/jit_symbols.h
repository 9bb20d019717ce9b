/* The names of one process's generated code. Where an address is reused, the newest wins. */
#pragma once

#include "base/cursor.h"
#include "runtimes/jit.h"

#define MAX_JIT_NAME 1024	  /* a longer one is cut */
#define MAX_JIT_MEMORY (32 * MIB) /* past this, the oldest names are forgotten */

/* What a parser makes of one entry in a JIT's file. */
struct jit_change {
	enum {
		JIT_ADD,  /* the symbol follows, with its NUL */
		JIT_MOVE, /* the symbol at `from` is now here too */
		JIT_SKIP, /* entries were left out */
	} kind;
	struct jit_name parts;
	uint64_t start, size, from;
};

struct jit_symbol {
	uint64_t start, end;
	struct jit_symbol *older, *newer;
	struct jit_name parts;
	uint64_t added_at;
	char text[];
};

/* Zeroed is empty. */
struct jit_symbols {
	void *by_address; /* a tsearch() tree */
	struct jit_symbol *oldest, *newest;
	size_t memory;
	bool has_dropped; /* some names, for want of room */
};

void jit_symbols_deinit(struct jit_symbols *symbols);

/* Applies a parser's changes, up to the first that is malformed. */
void jit_symbols_apply(struct jit_symbols *symbols, struct cursor changes);

void jit_symbols_trim(struct jit_symbols *symbols, size_t memory);

/* Borrowed until the next change; or NULL. */
const struct jit_symbol *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address);
