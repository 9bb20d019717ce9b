/* The lines of scripts, for a runtime whose positions are offsets in a source that it holds. */
#pragma once

#include "base/waiter.h"
#include "container/roots.h"
#include "runtimes/runtime.h"

/* Set the first, and zero the rest. */
struct scripts {
	struct sandbox *sandbox;
	struct map by_key;
};

void scripts_deinit(struct scripts *scripts);

/* Has it read from the process, unless that was done. It is kept through `epoch`. */
void scripts_add(struct scripts *scripts, const struct script_ref *script, uint32_t runtime,
		 const struct process_ref *process, uint32_t epoch);

/* Keeps it through `epoch`, and returns whether it is still being read. */
bool scripts_renew(struct scripts *scripts, uint64_t key, uint32_t epoch);

/* 0 if it is not known. */
uint64_t scripts_line_at(const struct scripts *scripts, uint64_t key, uint64_t offset);

/* Forgets those last needed before `epoch`. */
void scripts_sweep(struct scripts *scripts, uint32_t epoch);
