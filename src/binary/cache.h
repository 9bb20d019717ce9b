/*
 * The binary cache: every sampled file and the binary behind it. It finds and reads files through
 * helpers, shares those with the same content, and evicts those that are no longer sampled.
 *
 * Files and binaries are borrowed until the next sweep.
 */
#pragma once

#include "base/waiter.h"
#include "binary/opened.h"
#include "container/roots.h"
#include "process/sideband_record.h"

/* Runs in a parser. Returns whether the file holds a language runtime. */
typedef bool runtime_detector(int fd, struct runtime_file *runtime);

/* For those who keep something of a file or a binary. They must not call the cache. */
struct binary_observer {
	/* file->runtime has been set, or is NULL again. */
	void (*runtime_changed)(void *data, const struct file *file);
	/* It has another binary now, or is retired. The kernel's rows for it must go. */
	void (*file_changed)(void *data, const struct file *file);
	void (*binary_freed)(void *data, const struct binary *binary);
	void *data;
};

struct binary_cache_options {
	struct sandbox *sandbox;
	/* The rest may be NULL if no file is looked for in a container, and nothing is swept. */
	struct sampler *sampler;
	struct roots *roots;
	runtime_detector *detect;
	struct binary_observer observer;
};

struct binary_cache;

struct binary_cache *binary_cache_create(const struct binary_cache_options *options);
void binary_cache_destroy(struct binary_cache *cache);

/* All that is known of a mapped file. */
struct file_query {
	struct process_ref process;
	struct mapping mapping; /* its `file` is the kernel's id, or 0 */
	const void *first_page; /* as it was in the process's memory; or NULL */
};

/*
 * The file behind a mapping, read if it can be. It is found even if it is unreadable, and the
 * look-up fails only if not even its id can be learnt.
 */
enum lookup binary_cache_resolve(struct binary_cache *cache, const struct file_query *query,
				 struct waiter *waiter, struct file **file);

/* NULL if it has not been seen. */
struct file *binary_cache_find(const struct binary_cache *cache, uint64_t id);

/* Keeps a file from being evicted. */
void binary_cache_touch(struct file *file, const struct process_ref *process);

/*
 * Before a file's frames are symbolized for a process. If its bytes are missing or are another
 * container's word, this looks in the process's own, and may replace `*file` with the copy there.
 * Returns whether that is still under way.
 */
bool binary_cache_verify(struct binary_cache *cache, struct file **file,
			 const struct process_ref *process);

/* Takes in a debug file, and reads it unless it is known. */
struct file *binary_cache_adopt(struct binary_cache *cache, struct opened *opened, const char *path,
				const struct process_ref *process, enum job_priority priority);

/* A file that is known only from a recording. */
struct file *binary_cache_add_missing(struct binary_cache *cache, const char *path,
				      const struct build_id *build_id, uint64_t code_offset);

#define GOES_UNNAMED "goes unnamed"

/* Warns of what a failure does to a file, unless that has been said of its path. */
void binary_cache_warn(struct binary_cache *cache, const char *path, const char *effect,
		       const struct error *err);

/* All that was counted before `time` is symbolized. Retires idle files, and frees retired ones. */
void binary_cache_sweep(struct binary_cache *cache, uint64_t time);

struct binary_cache_size {
	size_t files, binaries;
};

struct binary_cache_size binary_cache_size(const struct binary_cache *cache);
