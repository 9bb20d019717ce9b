/*
 * Downloads of debug files from debuginfod. Each runs in a process of its own, so that a slow
 * server holds nothing up and a time limit can end it. libdebuginfod is loaded only there.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "elf/info.h"

#define FETCH_ARGUMENT "--internal-fetch"

struct fetch {
	struct build_id build_id;
	pid_t pid; /* 0 until it is started */
	int output;
	uint64_t deadline; /* counted from the request, so a queue cannot stretch it */
	bool done, timed_out;
	char *path; /* of the file in the cache, if it was found */
};

struct fetcher {
	uint64_t time_limit;
	VEC(struct fetch *) fetches; /* not yet done */
	bool warned;
};

/* NULL unless DEBUGINFOD_URLS is set. */
struct fetch *fetcher_request(struct fetcher *fetcher, const struct build_id *build_id);

/* Starts, collects and times out. */
void fetcher_poll(struct fetcher *fetcher);

/* Ends it if it still runs, and frees it. */
void fetcher_discard(struct fetcher *fetcher, struct fetch *fetch);

/* What main() runs if its first argument is FETCH_ARGUMENT. */
int fetch_main(const char *build_id_hex);
