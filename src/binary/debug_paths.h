/*
 * Where a debug file may be. This runs in an opener.
 *
 * A container chooses the names in its files and the paths that they are mapped at. On the host,
 * those are resolved with a debug directory as the root, so no "..", absolute path or symlink
 * leads out of it. Only the host's own symlinks are followed: those at a build id, and those
 * directly in a --debug-dir.
 */
#pragma once

#include "base/build_id.h"
#include "base/vec.h"

struct debug_wanted {
	struct build_id build_id;
	const char *link; /* the name or path that the referring file gives; "" for none */
	const char *path; /* of the referring file */
	/* Split DWARF is in a package named after that file, or else in the link's file: */
	bool is_split;
	const char *build_directory; /* which a relative link counts from; or "" */
};

struct debug_path {
	int root;	       /* borrowed */
	const char *directory; /* in that root. `rest` cannot leave it; NULL for no limit */
	char *rest;
};

typedef VEC(struct debug_path) debug_path_vec;

void debug_paths_deinit(debug_path_vec *paths);

/* The places that gdb looks in. */
void debug_paths_in_container(debug_path_vec *paths, int root, const struct debug_wanted *wanted);

/* /usr/lib/debug in a root of the host's. */
void debug_paths_on_host(debug_path_vec *paths, int root, const struct debug_wanted *wanted);

/* A tree like /usr/lib/debug, a debuginfod cache, or just a heap of unstripped files. */
void debug_paths_in_directory(debug_path_vec *paths, int root, const char *directory,
			      const struct debug_wanted *wanted);

/* -1 unless it is a regular file. */
int debug_path_open(const struct debug_path *path);
