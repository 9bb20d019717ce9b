/* Interpreted functions, as the sampler described them, by id. */
#pragma once

#include "binary/finder.h"
#include "runtimes/runtime.h"

struct code {
	const struct runtime *runtime;
	char *name, *file;
	uint64_t interpreter; /* the id of its file */
	uint32_t epoch;	      /* the last that it is needed in */
	uint32_t version, first_line, lines_size;
	uint8_t lines[];
};

/* Zeroed is empty. */
struct codes {
	struct map by_id;
	struct map qualified;	     /* the names that sources gave, so that each is read once */
	uint64_t second, bytes_read; /* of sources, in that second */
};

void codes_deinit(struct codes *codes);

/* Does nothing but renew one that is there. */
void codes_add(struct codes *codes, struct finder *finder, const struct code_record *record,
	       uint32_t epoch);

/* Forgets those last needed before `epoch`. */
void codes_sweep(struct codes *codes, uint32_t epoch);
