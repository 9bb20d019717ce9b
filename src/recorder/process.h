/*
 * Finds a recorder's daemon without the help of its store, which may be gone. Needs root.
 *
 * The daemon is the process that holds a POSIX lock, has a store's lock file open, and also has the
 * recorder's pin directory or pinned map open. Only root can open those, so no other user can pose
 * as a daemon. A pid file would not do: it can be deleted with the store, its pid can be reused or
 * belong to another PID namespace, and daemons of version 0.1.0 wrote none.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct daemon_process {
	pid_t pid;   /* 0 if none was found */
	char *store; /* where its store is now, or was when it was removed */
	bool store_is_removed;
};

/* Never finds the caller itself, nor a process outside our PID namespace. */
struct daemon_process daemon_process_find(const char *name);
void daemon_process_deinit(struct daemon_process *process);
