/*
 * Opens the file behind a mapping, and proves that it is that file. Only the binary cache uses
 * this.
 *
 * It tries the process's map_files, its program, and the path in its container. The same path in
 * other containers is the last resort.
 */
#pragma once

#include "binary/cache.h"

struct file_search {
	const struct binary_cache_options *options;
	struct process_ref process;
	struct mapping mapping; /* its path is owned. It may gain a build id from the first page */
	void *first_page;	/* owned; or NULL */
	struct job job;
	/* `found` is NULL if there is no file. `failure` is NULL unless a helper failed. */
	void (*end)(struct file_search *search, struct opened *found, const struct error *failure);
	bool is_elsewhere; /* it has come to other containers */
};

/* For a search that is not running. Set `options` and `end` first. */
void file_search_start(struct file_search *search, const struct file_query *query);
void file_search_deinit(struct file_search *search);
