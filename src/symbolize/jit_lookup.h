/* Names a process's generated code from its memory, through helpers, for a runtime that can. */
#pragma once

#include "container/roots.h"
#include "process/address_spaces.h"
#include "symbolize/jit_symbols.h"

/* Set the first five members. Addresses may be wanted before its runtime is known. */
struct jit_lookup {
	struct sandbox *sandbox;
	struct roots *roots;
	struct address_spaces *spaces;
	struct process_ref process;
	bool with_lines;
	uint32_t runtime, version; /* 0 until then */

	struct jit_symbols symbols;
	struct map
		asked; /* the addresses that are pending; and when each of the others got no name */
	u64_vec wanted, in_hand;
	uint64_t asked_at; /* for those in hand */
	uint64_t companion_of;
	size_t rounds;
	fd_vec fds; /* the process's memory, and a box with the companion file */
	struct job job;
};

void jit_lookup_want(struct jit_lookup *lookup, uint64_t address);

/* Whether the address is wanted, and its answer has not come yet. */
bool jit_lookup_is_pending(const struct jit_lookup *lookup, uint64_t address);

/* Starts on what is wanted, unless it is busy. */
void jit_lookup_tend(struct jit_lookup *lookup);

/* Stops for good, and keeps the symbols. */
void jit_lookup_release(struct jit_lookup *lookup);
void jit_lookup_deinit(struct jit_lookup *lookup);
