/* Keeps one process's symbols up to date with its perf map and its jitdump, through helpers. */
#pragma once

#include "container/roots.h"
#include "symbolize/jit_symbols.h"

enum jit_file_kind {
	JIT_PERF_MAP,
	JIT_DUMP,
	JIT_FILES,
};

struct jit_file_state {
	uint64_t inode, mtime;
	uint64_t position;
};

struct jit_reading {
	struct sandbox *sandbox;
	struct roots *roots;
	struct process_ref process;
	uint64_t began; /* by the wall clock. An older file is another process's, which had its pid
			 */
	char *paths[JIT_FILES]; /* in its container; or NULL */
	bool rewrites_map;

	struct jit_symbols symbols;
	uint64_t read_at; /* its files were read up to where they ended at this time... */
	bool is_behind;	  /* ...unless there was too much */
	bool has_names;	  /* some file was found */

	int root;
	struct {
		struct jit_file_state state;
		int path_fd; /* it is still read if its name is removed */
		int box;     /* while there is more to read */
	} files[JIT_FILES];
	struct job job;
	uint64_t started_at;
};

void jit_reading_init(struct jit_reading *reading, struct sandbox *sandbox, struct roots *roots,
		      const struct process_ref *process);

/* Lets go of everything in the container, and keeps the symbols. */
void jit_reading_release(struct jit_reading *reading);
void jit_reading_deinit(struct jit_reading *reading);

/* These are for when the job is idle. The first reads on if it is behind, and else looks anew. */
void jit_reading_start(struct jit_reading *reading);
void jit_reading_take_map(struct jit_reading *reading, int *box);
