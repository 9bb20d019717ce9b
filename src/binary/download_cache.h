/*
 * The cache of debuginfod's clients, which gdb, perf and others share. BUILD-ID/debuginfo is a
 * file, or is empty to say that no server had one.
 *
 * The directory ctrprof-UID in it has an empty BUILD-ID.used for each entry that ctrprof made, with
 * the time of its last use. Only those entries count towards the bound, and only they are evicted.
 * Downloads in progress lie there too. It is for one user, since `sudo -E` gives root the cache of
 * another. All of this blocks, so it is for the fetcher.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The place of one build id. */
struct cache_entry {
	char *cache;
	char *ours;
	char *path;
	char *marker;
	uint64_t bound; /* in bytes */
	char *partial_path;
	int partial; /* the download is written to this */
};

#define scoped_cache_entry scoped(cache_entry_deinit) struct cache_entry

/* It creates nothing, so a cache that is read-only still serves. */
struct cache_entry cache_entry_for(const char *build_id, uint64_t bound);

/* Removes the partial file, if there still is one. */
void cache_entry_deinit(struct cache_entry *entry);

enum cache_state {
	CACHE_UNKNOWN,
	CACHE_FOUND,
	CACHE_ABSENT, /* the servers were asked lately */
};

/* Finding a file counts as using it. */
enum cache_state cache_entry_look_up(const struct cache_entry *entry);

/* Makes the partial file. */
int cache_entry_begin(struct cache_entry *entry, struct error *err);

/* Moves the partial file into place, and evicts the entries that were used longest ago. */
int cache_entry_commit(struct cache_entry *entry, struct error *err);
