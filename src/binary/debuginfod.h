/*
 * A debuginfod client that takes libdebuginfod's variables and shares its cache. That library needs
 * libcurl, which Debian cannot link statically. It blocks, so it is for the fetcher.
 */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

struct debuginfod_query {
	struct build_id build_id;
	uint64_t deadline;
	uint64_t cache_size;
};

enum debuginfod_result {
	DEBUGINFOD_FOUND,
	DEBUGINFOD_ABSENT, /* every server says that it has no such file */
	DEBUGINFOD_LATE,
	DEBUGINFOD_FAILED,
};

/*
 * Looks in the cache, and then asks the servers of DEBUGINFOD_URLS. The caller frees `*path`, which
 * is absolute. For the last two results, `err` is set.
 */
enum debuginfod_result debuginfod_find(const struct debuginfod_query *query, char **path,
				       struct error *err);
