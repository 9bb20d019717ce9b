#include "symbolize/jit_symbols.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/mem.h"

#define OVERHEAD 112 /* of a symbol, its node and their allocations */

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
	symbols->memory -= OVERHEAD + strlen(symbol->text);
	free(symbol);
}

void jit_symbols_deinit(struct jit_symbols *symbols)
{
	tdestroy(symbols->by_address, free);
	*symbols = (struct jit_symbols){};
}

static void add(struct jit_symbols *symbols, const struct jit_change *change, const char *text)
{
	uint64_t start = change->start, size = change->size;
	const struct jit_name *parts = &change->parts;
	size_t length = strlen(text);

	if (start + size <= start || length > MAX_JIT_NAME || parts->function_at > length ||
	    parts->file_at > length)
		return;
	for (struct jit_symbol *old; (old = find_range(symbols, start, start + size));)
		forget(symbols, old);

	struct jit_symbol *symbol = mem_zalloc(sizeof(*symbol) + length + 1);

	*symbol = (struct jit_symbol){ start, start + size, symbols->newest,
				       NULL,  *parts,	    clock_now() };
	memcpy(symbol->text, text, length + 1);
	if (!tsearch(symbol, &symbols->by_address, compare_ranges)) {
		free(symbol);
		return;
	}
	*(symbols->newest ? &symbols->newest->newer : &symbols->oldest) = symbol;
	symbols->newest = symbol;
	symbols->memory += OVERHEAD + length;
	jit_symbols_trim(symbols, MAX_JIT_MEMORY);
}

static void move(struct jit_symbols *symbols, struct jit_change *change)
{
	const struct jit_symbol *old = jit_symbols_find(symbols, change->from);
	scoped_free char *text = old ? mem_strdup(old->text) : NULL;

	if (!text)
		return;
	change->parts = old->parts;
	add(symbols, change, text);
}

void jit_symbols_apply(struct jit_symbols *symbols, struct cursor changes)
{
	for (struct jit_change change; cursor_copy(&changes, &change, sizeof(change));) {
		if (change.kind == JIT_ADD)
			add(symbols, &change, cursor_string(&changes));
		else if (change.kind == JIT_MOVE)
			move(symbols, &change);
		else
			symbols->has_dropped = true;
	}
}

void jit_symbols_trim(struct jit_symbols *symbols, size_t memory)
{
	symbols->has_dropped |= symbols->memory > memory;
	while (symbols->memory > memory)
		forget(symbols, symbols->oldest);
}

const struct jit_symbol *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address)
{
	const struct jit_symbol *symbol =
		address + 1 ? find_range(symbols, address, address + 1) : NULL;

	return symbol && *symbol->text ? symbol : NULL;
}
