#include "symbolize/jit_symbols.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

#define OVERHEAD 96 /* of a symbol, its node and their allocations */

struct jit_symbol {
	uint64_t start, end;
	struct jit_symbol *older, *newer;
	char name[];
};

/* No two in the tree overlap, so this orders them, and finds what a range touches. */
static int compare_ranges(const void *left, const void *right)
{
	const struct jit_symbol *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct jit_symbol *find_range(const struct jit_symbols *symbols, uint64_t start,
				     uint64_t end)
{
	struct jit_symbol range = { .start = start, .end = end };
	struct jit_symbol **found = tfind(&range, &symbols->by_address, compare_ranges);

	return found ? *found : NULL;
}

static void forget(struct jit_symbols *symbols, struct jit_symbol *symbol)
{
	tdelete(symbol, &symbols->by_address, compare_ranges);
	*(symbol == symbols->oldest ? &symbols->oldest : &symbol->older->newer) = symbol->newer;
	*(symbol == symbols->newest ? &symbols->newest : &symbol->newer->older) = symbol->older;
	symbols->memory -= OVERHEAD + strlen(symbol->name);
	free(symbol);
}

void jit_symbols_deinit(struct jit_symbols *symbols)
{
	tdestroy(symbols->by_address, free);
	*symbols = (struct jit_symbols){};
}

void jit_symbols_add(struct jit_symbols *symbols, uint64_t start, uint64_t size, const char *name,
		     size_t length)
{
	if (start + size <= start)
		return;
	length = strnlen(name, MIN(length, MAX_JIT_NAME));
	for (struct jit_symbol *old; (old = find_range(symbols, start, start + size));)
		forget(symbols, old);

	struct jit_symbol *symbol = mem_zalloc(sizeof(*symbol) + length + 1);

	*symbol = (struct jit_symbol){ start, start + size, symbols->newest, NULL };
	memcpy(symbol->name, name, length);
	if (!tsearch(symbol, &symbols->by_address, compare_ranges)) {
		free(symbol);
		return;
	}
	*(symbols->newest ? &symbols->newest->newer : &symbols->oldest) = symbol;
	symbols->newest = symbol;
	symbols->memory += OVERHEAD + length;
	jit_symbols_trim(symbols, MAX_JIT_MEMORY);
}

void jit_symbols_trim(struct jit_symbols *symbols, size_t memory)
{
	while (symbols->memory > memory)
		forget(symbols, symbols->oldest);
}

const char *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address)
{
	const struct jit_symbol *symbol =
		address + 1 ? find_range(symbols, address, address + 1) : NULL;

	return symbol && *symbol->name ? symbol->name : NULL;
}
