/* Downloads of debug files from debuginfod, each in a helper process. */
#pragma once

#include "base/build_id.h"
#include "base/map.h"
#include "base/waiter.h"
#include "sandbox/sandbox.h"

/* Set the first three members, and zero the rest. */
struct fetcher {
	struct sandbox *sandbox;
	uint64_t time_limit;
	uint64_t cache_size;
	struct map downloads; /* by the hash of a build id */
	bool is_ending;	      /* no download is tried again */
	struct map warnings;  /* the hashes of those that were given */
	bool was_late;
};

void fetcher_deinit(struct fetcher *fetcher);

/*
 * The file's path in the download cache, borrowed until the next sweep. It fails unless
 * DEBUGINFOD_URLS is set. A download that fails is tried again at ever longer intervals.
 */
enum lookup fetcher_find(struct fetcher *fetcher, const struct build_id *build_id,
			 const char **path);

/* That path could not be opened, as after an eviction. This counts as a failed download. */
void fetcher_report_gone(struct fetcher *fetcher, const struct build_id *build_id);

/* Forgets the downloads that were last asked about before `time`. */
void fetcher_sweep(struct fetcher *fetcher, uint64_t time);
