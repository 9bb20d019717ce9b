/* Names for kernel addresses: the kernel's own, modules' and BPF programs'. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

struct kernel_symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* in `names` */
};

typedef VEC(struct kernel_symbol) kernel_symbol_vec;

/* Zeroed is ready. /proc/kallsyms is read when the first name is asked for. */
struct kernel_symbols {
	kernel_symbol_vec listed; /* by address */
	struct buffer names;
	VEC(struct announced_symbol) announced; /* oldest first */
	uint64_t read_at;
	/* Called now and then while reading, which takes the kernel tens of milliseconds. */
	void (*pause)(void *context);
	void *context;
};

void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* A BPF program or trampoline that was made after the start. */
void kernel_symbols_announce(struct kernel_symbols *symbols, uint64_t start, uint64_t end,
			     const char *name);

/* Borrowed until the next call of any of these; or NULL. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);

/* Whether /proc/kallsyms shows this process only zeros, or nothing. */
bool kernel_symbols_are_hidden(void);

#define KERNEL_SYMBOLS_FIX                                                                         \
	"kernel addresses are hidden: grant CAP_SYSLOG, and set kernel.kptr_restrict to 0 or 1"
