/*
 * What the kernel knows of files: their unwind tables, and the runtimes in them.
 *
 * A parser makes a binary's table one chunk at a time, when a sample needs it. The rows go into the
 * pool that the kernel searches, and the chunk is linked under the id of each file that needs it.
 */
#pragma once

#include "binary/cache.h"

struct unwind_tables_options {
	struct sandbox *sandbox;
	struct sampler *sampler;
	struct binary_cache *cache;
	size_t pool_size; /* in bytes */
	bool native_only; /* no runtime's unwinder is loaded */
};

struct unwind_tables;

struct unwind_tables *unwind_tables_create(const struct unwind_tables_options *options);
void unwind_tables_destroy(struct unwind_tables *tables);

/*
 * Finds the rule at an offset, and tells the kernel what it found. With CHUNK_ABSENT, the rows are
 * being made and `waiter` is queued. Only CHUNK_ROWS sets `rule`.
 */
enum chunk_kind unwind_tables_find(struct unwind_tables *tables, const struct file *file,
				   uint64_t offset, uint64_t owner, struct waiter *waiter,
				   struct rule *rule);

/* Tells the kernel where the code is in a program's file, for when that was moved in memory. */
void unwind_tables_link_text(struct unwind_tables *tables, const struct file *file, uint64_t owner);

/*
 * If the file holds a runtime that has an unwinder, has the kernel run that. Returns the runtime's
 * style, or 0.
 */
uint32_t unwind_tables_link_runtime(struct unwind_tables *tables, const struct file *file);
void unwind_tables_unlink_runtime(struct unwind_tables *tables, const struct file *file);

/* The kernel's next sample in the file will be deferred. */
void unwind_tables_unlink(struct unwind_tables *tables, const struct file *file);

/* For a binary whose files are all unlinked. */
void unwind_tables_drop(struct unwind_tables *tables, const struct binary *binary);

/* Lets the kernel ask again about files that failed, and unmaps the pool: it counts as resident. */
void unwind_tables_sweep(struct unwind_tables *tables);

struct unwind_tables_counts {
	uint64_t loads, evictions;
};

struct unwind_tables_counts unwind_tables_counts(const struct unwind_tables *tables);
