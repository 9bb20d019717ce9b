/* Sizes and limits that are right by default, and that --tune sets. 0 asks for the default. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct tuning {
	uint64_t counts;
	uint64_t containers;
	uint64_t threads;
	uint64_t pages;
	uint64_t ring_kib;
	uint64_t pool_kib;
	uint64_t sideband_kib;
	uint64_t copy_pages;
	uint64_t parse_seconds;
	uint64_t fetch_seconds;
	uint64_t fetch_cache_mib;
	uint64_t mmap_build_ids;
	uint64_t native_only;
};

/* Parses KEY=VALUE. */
int tuning_parse(struct tuning *tuning, const char *text, struct error *err);

/* Fills in what was not set. */
void tuning_complete(struct tuning *tuning, unsigned int cpus, unsigned int frequency);
