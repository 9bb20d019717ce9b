/*
 * A recorder has three parts: its pins, its daemon and its store. Any of them can be gone while the
 * others remain. This module finds what is there under a name, and stops it.
 *
 * Only root can see the pins and inspect the daemon. Other users see just the store.
 */
#pragma once

#include "recorder/archive.h"

enum store_state {
	STORE_PRESENT,
	STORE_REMOVED,	/* or moved with no daemon running, which looks the same */
	STORE_MOVED,	/* the daemon still writes to it */
	STORE_REPLACED, /* it is gone, and something else is at its path */
};

struct recorder {
	const char *name;
	enum store_state state;
	/* Open if the store is present or moved. If it was replaced by another store, that one. */
	struct archive archive;
	char *home;    /* where `start` put the store; NULL if that is not known */
	pid_t daemon;  /* 0 if there is none; -1 if it is outside our PID namespace */
	bool has_name; /* false for an old store whose name and pins are now another recorder's */
};

#define scoped_recorder scoped(recorder_deinit) struct recorder

/* `parent` is --dir, or NULL. The error's code is ENOENT if no part of such a recorder exists. */
int recorder_find(struct recorder *recorder, const char *name, const char *parent,
		  struct error *err);
void recorder_deinit(struct recorder *recorder);

/* Appends the names that recorder_find() would find, sorted. The caller frees them. */
void recorder_list_names(const char *parent, string_vec *names);

/* "present", "removed", "moved" or "replaced". These are values in `status --json`. */
const char *recorder_state_name(enum store_state state);

/* For people: "was removed from PATH" and so on. The caller frees it. */
char *recorder_describe_store(const struct recorder *recorder);

/* Fills in the error for a `start` that finds this recorder's daemon running. Returns -1. */
int recorder_error_running(const struct recorder *recorder, struct error *err);

/*
 * Reserves the name against every other `start` and `stop`. Returns the descriptor that holds the
 * lock, which a daemon keeps open for life, or -1.
 */
int recorder_lock_name(const char *name, struct error *err);

/* Ends the daemon and removes the pins. Removes the store only if it is STORE_PRESENT. */
int recorder_stop(const struct recorder *recorder, struct error *err);
