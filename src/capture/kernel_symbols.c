#include "capture/kernel_symbols.h"

#include "base/clock.h"
#include "base/text.h"

#define KALLSYMS "/proc/kallsyms"

#define MAX_ANNOUNCED 4096
#define LINES_PER_PAUSE 1024
#define REREAD_INTERVAL (5 * SECOND)
/* kallsyms has no sizes. A symbol runs to the next, unless that is too far to be its end. */
#define MAX_FUNCTION_SIZE (64 * KIB)

struct announced_symbol {
	uint64_t start, end;
	char *name;
};

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	vec_for_each(symbol, &symbols->announced)
		free(symbol->name);
	vec_free(&symbols->announced);
	vec_free(&symbols->listed);
	vec_free(&symbols->names);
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

/* ADDRESS TYPE NAME [MODULE]. Returns the name of code, else NULL. */
static char *parse_line(char *line, uint64_t *address)
{
	char *rest;

	*address = strtoull(line, &rest, 16);
	if (!*address || strnlen(rest, 3) < 3 || !strchr("tTwW", rest[1]))
		return NULL;
	rest += 3;
	rest[strcspn(rest, "\t\n")] = '\0';
	return rest;
}

/* A section's bounds share their addresses with real functions. */
static size_t obscurity(const char *name)
{
	return strspn(name, "_") + (text_ends_with(name, "text") || strstr(name, "text_") ? 8 : 0) +
	       !!text_after(name, "__ia32_");
}

static void add_listed(struct kernel_symbols *symbols, uint64_t address, const char *name)
{
	kernel_symbol_vec *listed = &symbols->listed;

	if (listed->count && vec_last(listed).start == address) {
		if (obscurity(name) >= obscurity(symbols->names.items + vec_last(listed).name))
			return;
		listed->count--;
	}
	vec_push(listed, (struct kernel_symbol){ .start = address, .name = symbols->names.count });
	buffer_add(&symbols->names, name, strlen(name) + 1);
}

static void set_sizes(kernel_symbol_vec *listed)
{
	size_t sorted = 1;

	/* The kernel's own come in order, and sorting them again would be most of the work. */
	while (sorted < listed->count &&
	       listed->items[sorted - 1].start <= listed->items[sorted].start)
		sorted++;
	if (sorted < listed->count)
		vec_sort(listed, vec_compare_first_u64);
	for (size_t i = 0; i < listed->count; i++) {
		struct kernel_symbol *symbol = &listed->items[i];
		uint64_t gap = i + 1 < listed->count ? symbol[1].start - symbol->start : UINT64_MAX;

		symbol->size = gap <= MAX_FUNCTION_SIZE ? gap : 4 * KIB;
	}
}

static void read_kallsyms(struct kernel_symbols *symbols)
{
	scoped_file file = fopen(KALLSYMS, "re");
	char line[1024];

	symbols->listed.count = symbols->names.count = 0;
	for (size_t lines = 1; file && fgets(line, sizeof(line), file); lines++) {
		uint64_t address;
		const char *name = parse_line(line, &address);

		/* The padding before each function would double the table. */
		if (name && !text_after(name, "__pfx_"))
			add_listed(symbols, address, name);
		if (symbols->pause && lines % LINES_PER_PAUSE == 0)
			symbols->pause(symbols->context);
	}
	set_sizes(&symbols->listed);
	symbols->read_at = clock_now();
}

static const char *find_listed(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t after = vec_rank(&symbols->listed, address);
	const struct kernel_symbol *symbol = after ? &symbols->listed.items[after - 1] : NULL;

	return symbol && address - symbol->start < symbol->size
		       ? symbols->names.items + symbol->name
		       : NULL;
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
	/* Addresses are reused, so the newest wins. */
	for (size_t i = symbols->announced.count; i--;)
		if (address >= symbols->announced.items[i].start &&
		    address < symbols->announced.items[i].end)
			return symbols->announced.items[i].name;

	const char *name = find_listed(symbols, address);

	/* No record announces a module. */
	if (name || (symbols->read_at &&
		     (!symbols->listed.count || clock_now() - symbols->read_at < REREAD_INTERVAL)))
		return name;
	read_kallsyms(symbols);
	return find_listed(symbols, address);
}

bool kernel_symbols_are_hidden(void)
{
	scoped_file file = fopen(KALLSYMS, "re");
	char line[1024];

	/* Per-CPU symbols come first, and may really be at 0. */
	while (file && fgets(line, sizeof(line), file))
		if (strstr(line, " T "))
			return !strtoull(line, NULL, 16);
	return true;
}
