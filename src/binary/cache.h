/* Every sampled file and the binary behind it: finding, sharing, and letting go. */
#pragma once

#include "binary/fetch.h"
#include "binary/finder.h"
#include "unwind/tables.h"

struct library {
	struct finder *finder;
	struct tables *tables;
	struct worker *reader, *namer;
	const string_vec *debug_directories;
	struct fetcher fetcher;
	struct map files; /* by id */
	VEC(struct binary *) binaries;
	u64_vec obsolete; /* ids that the workers are yet to forget */
	bool walks_interpreters;
	bool is_ending;	    /* no download is tried again */
	bool has_new_names; /* for what may have been named already; its reader clears it */
	struct map warned;
	uint64_t last_id;
};

void library_deinit(struct library *library);

/*
 * The file behind a mapping, read if it can be. NULL if not even its id can be learnt. Files and
 * binaries are borrowed until library_sweep().
 */
struct file *library_resolve(struct library *library, const struct file_query *query);

/* Keeps a file from being swept. The process `pid` in `place` maps it. */
void library_use(struct file *file, uint64_t place, pid_t pid);

/* Looks elsewhere for a file that is gone, by its build id. */
void library_rescue(struct library *library, struct file *file, bool last_chance);

/* Whether naming this file later could go better than now. */
bool library_awaits(const struct file *file);

/* Takes in finished downloads. Returns whether any still run. */
bool library_collect(struct library *library);

/* The one warning that a file costs. */
void library_blame(struct library *library, const struct file *file, const struct error *err);

/* All counted before `named_until` is named: retires what is out of use, and frees the retired. */
void library_sweep(struct library *library, uint64_t named_until);
