#include "kernel/symbols.h"

#include "base/text.h"

#define MAX_ANNOUNCED 4096

struct announced_symbol {
	uint64_t start, end;
	char *name;
};

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	vec_for_each(symbol, &symbols->announced)
		free(symbol->name);
	vec_free(&symbols->announced);
}

void kernel_symbols_announce(struct kernel_symbols *symbols, uint64_t start, uint64_t end,
			     const char *name)
{
	if (symbols->announced.count == MAX_ANNOUNCED) {
		free(symbols->announced.items[0].name);
		memmove(symbols->announced.items, symbols->announced.items + 1,
			--symbols->announced.count * sizeof(struct announced_symbol));
	}
	vec_push(&symbols->announced, (struct announced_symbol){ start, end, mem_strdup(name) });
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
	/* Addresses are reused, so the newest wins. */
	for (size_t i = symbols->announced.count; i--;)
		if (address >= symbols->announced.items[i].start &&
		    address < symbols->announced.items[i].end)
			return symbols->announced.items[i].name;

	sampler_name_kernel_address(symbols->sampler, address, symbols->found);
	return symbols->found[0] && !text_after(symbols->found, "0x") ? symbols->found : NULL;
}
