/* Finds a function's scopes in its source file, for interpreters whose names lack them. */
#pragma once

#include "base/waiter.h"
#include "container/roots.h"

#define MAX_SOURCE (2 * MIB)

/* Set the first two, and zero the rest. */
struct sources {
	struct sandbox *sandbox;
	struct roots *roots;
	struct map lookups;
};

struct source_query {
	struct process_ref process;
	uint32_t runtime;
	const char *path, *name;
	uint64_t line;
};

void sources_deinit(struct sources *sources);

/* The name is borrowed until the next sweep. A source serves only the container that has it. */
enum lookup sources_qualify(struct sources *sources, const struct source_query *query,
			    const char **qualified);

/* Forgets the look-ups that could not be made, and if there are too many, all that are done. */
void sources_sweep(struct sources *sources);
