/* Downloads of debug files from debuginfod. libdebuginfod is loaded only in the helper. */
#pragma once

#include "base/build_id.h"
#include "base/map.h"
#include "base/waiter.h"
#include "sandbox/sandbox.h"

/* Set `sandbox` and `time_limit`, and zero the rest. */
struct fetcher {
	struct sandbox *sandbox;
	uint64_t time_limit;
	struct map downloads; /* by the hash of a build id */
	bool is_ending;	      /* no download is tried again */
	bool has_warned;
};

void fetcher_deinit(struct fetcher *fetcher);

/*
 * The file's path in the download cache, borrowed until the next sweep. It fails unless
 * DEBUGINFOD_URLS is set. After a time-out it fails, and tries again at ever longer intervals.
 */
enum lookup fetcher_find(struct fetcher *fetcher, const struct build_id *build_id,
			 const char **path);

/* Forgets the downloads that were last asked about before `time`. */
void fetcher_sweep(struct fetcher *fetcher, uint64_t time);
