/* The processes that run generated code, and where its names come from. */
#pragma once

#include "binary/cache.h"
#include "runtimes/hotspot/hotspot.h"
#include "symbolize/jit_files.h"

struct jit_file {
	int fd;
	uint64_t position;
	struct stat stamp;
};

struct jit {
	struct jit_record announced;
	int pidfd, root; /* -1 once it has ended: nothing of its container is held then */
	struct jit_file map, dump;
	struct jit_symbols symbols;
	enum {
		JIT_UNSEEN,
		JIT_OTHER,
		JIT_NODE,
		JIT_HOTSPOT,
	} kind;
	bool has_names;	 /* some file was found */
	bool is_behind;	 /* its files have more than was read */
	bool is_missing; /* a name, since the last refresh */
	uint64_t first_seen, last_used, next_look;
	struct {
		struct hotspot_flags flags;
		pid_t asker; /* while it is being asked */
		uint64_t asked_at, next_asking, dumped_at;
		unsigned int refusals;
		enum dump_result result;
		bool map_is_ours;
	} jvm;
};

/* Zeroed but for its pointers, it is empty. */
struct jits {
	struct library *library;
	struct residents *residents;
	bool may_attach;
	uint64_t hurry_since; /* when sampling ended; else 0 */
	struct map by_process;
	struct map advice; /* for the closing summary, by its hash */
};

void jits_deinit(struct jits *jits);

/* Takes hold of the process. It never waits. */
void jits_announce(struct jits *jits, const struct jit_record *record);

/* Reads what is new for each in use, and lets go of the ended. It may wait for the reader. */
void jits_refresh(struct jits *jits);

/* Keeps it in use. Returns whether a name for the address, as of `time`, may be yet to come. */
bool jit_awaits(struct jit *jit, uint64_t address, uint64_t time);

/* Has each JVM that lacks a name asked at once. Returns whether more names may come. */
bool jits_hurry(struct jits *jits, uint64_t time);

void jits_print_advice(const struct jits *jits);
