/* Chooses the files that name a native frame for one container, and makes the frame's location. */
#pragma once

#include "binary/debug_files.h"
#include "symbolize/names.h"
#include "symbolize/patience.h"

struct native_sources {
	struct binary_cache *cache;
	struct debug_files *debug;
	struct native_names *names;
};

/* A file as one container sees it, for one stack. */
struct native_view {
	uint64_t id;
	struct file *file; /* NULL if it has not been seen */
	struct process_ref process;
	enum patience patience;
	struct parsed_files files;
	struct name_table *table; /* of those; or NULL */
};

/* Starts what the file's names need. Returns false if that is worth waiting for. */
bool native_view_open(struct native_view *view, const struct native_sources *sources, uint64_t id,
		      const struct process_ref *process, enum patience patience);

struct native_name {
	const struct offset_name *name; /* or NULL */
	enum problem problem;		/* why the file may lack names */
	bool is_final;			/* the same view will always give this */
	uint64_t key;			/* equal for equal locations */
};

/*
 * Debug information that fails, or that there is no patience for, gives way to the file's own
 * symbols. Returns false if a name is worth waiting for.
 */
bool native_view_find(const struct native_view *view, const struct native_sources *sources,
		      uint64_t offset, struct native_name *found);

const struct profile_location *native_location(struct profile *profile, const struct file *file,
					       uint64_t offset, const struct native_name *found);
