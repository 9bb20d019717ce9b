/*
 * Names for kernel addresses: the kernel's own, modules' and BPF programs'.
 *
 * The kernel is asked about each address, through the sampler. Reading /proc/kallsyms instead would
 * cost tens of milliseconds and megabytes, give no sizes, and show zeros under kptr_restrict.
 */
#pragma once

#include "kernel/sampler.h"

/* Set `sampler` and zero the rest. */
struct kernel_symbols {
	struct sampler *sampler;
	VEC(struct announced_symbol) announced; /* oldest first */
	char found[KERNEL_NAME_SIZE];
};

void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* A BPF program or trampoline made after the start. It may be gone by the time that it is named. */
void kernel_symbols_announce(struct kernel_symbols *symbols, uint64_t start, uint64_t end,
			     const char *name);

/* Borrowed until the next call of any of these; or NULL. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);
