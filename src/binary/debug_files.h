/*
 * Finds a file's separate debug file, the one that dwz split off that, and its split DWARF.
 *
 * A container's own is tried first, and serves only that container. Then come the host's debug
 * directories and debuginfod, whose files serve all.
 */
#pragma once

#include "binary/cache.h"
#include "binary/parse.h"

struct debug_files_options {
	struct sandbox *sandbox;
	struct binary_cache *cache;
	/* Without these two, no container is looked in. */
	struct sampler *sampler;
	struct roots *roots;
	const string_vec *directories;
	uint64_t fetch_time;
	uint64_t fetch_cache_size;
};

struct debug_files;

struct debug_files *debug_files_create(const struct debug_files_options *options);
void debug_files_destroy(struct debug_files *debug);

enum debug_state {
	DEBUG_SETTLED,
	DEBUG_SEARCHING,
	DEBUG_DOWNLOADING,
};

/*
 * Sets `files` to the best that there is so far for a process's file, and moves the search on.
 * Unless it is settled, ask again when a job has completed.
 */
enum debug_state debug_files_lookup(struct debug_files *debug, const struct file *file,
				    const struct process_ref *process, struct parsed_files *files);

/*
 * The same for a split unit that those files lack. A binary may have thousands of .dwo files, so
 * each is looked for only when a sample needs it. `*found` is NULL unless there is one.
 */
enum debug_state debug_files_lookup_split(struct debug_files *debug, const struct file *file,
					  const struct split_ref *unit,
					  const struct process_ref *process, struct binary **found);

/* From now on, no download is tried again. */
void debug_files_end_retries(struct debug_files *debug);

/* Forgets the searches that nobody has asked about lately. */
void debug_files_sweep(struct debug_files *debug);
