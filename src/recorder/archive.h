/*
 * A recorder's store: a directory with its settings, its daemon's lock and socket, and a pprof file
 * for each interval. Files are written under a temporary name and renamed, and never changed.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define DEFAULT_ARCHIVES "/var/lib/ctrprof"
#define NO_GROUP ((gid_t)-1)

#define ARCHIVE_LOCK "ctrprof.lock" /* also marks a directory as a store */
#define ARCHIVE_SETTINGS "settings"
#define ARCHIVE_SOCKET "socket"
#define ARCHIVE_LOG "log"
#define ARCHIVE_PUSH_PREFIX "push-" /* of cursors and their locks, and of this: */
#define ARCHIVE_PUSH_SETTINGS ARCHIVE_PUSH_PREFIX "settings"

struct archive {
	const char *name;
	char *path; /* NULL if it is not open */
	int fd;
};

#define scoped_archive scoped(archive_close) struct archive

bool archive_name_is_valid(const char *name);

/*
 * Opens `parent`/`name`. If `parent` is NULL, it follows the link in /run/ctrprof, and then tries
 * the default directory. The error's code is ENOENT if there is no such store.
 */
int archive_open(struct archive *archive, const char *name, const char *parent, struct error *err);
int archive_open_path(struct archive *archive, const char *name, const char *path,
		      struct error *err);
int archive_create(struct archive *archive, const char *name, const char *parent,
		   struct error *err);
void archive_close(struct archive *archive);
bool archive_is_removed(const struct archive *archive);

/* Restricts the store to root, lets `group` read it, and links it from /run/ctrprof. */
int archive_publish(const struct archive *archive, gid_t group, struct error *err);

/* The target of the link in /run/ctrprof, which need not exist, or NULL. The caller frees it. */
char *archive_linked_path(const char *name);

/* Removes that link if it leads to no store, and ctrprof's own directories if they are empty. */
void archive_remove_dead_link(const char *name);

/* When the settings were written, since the epoch. 0 if there are none. */
uint64_t archive_settings_time(const struct archive *archive);

/* Removes the store and its link. Fails if it holds files that no recorder wrote. */
int archive_remove(const struct archive *archive, struct error *err);

/* Appends the name of each store, sorted. The caller frees the names. */
void archive_list_names(const char *parent, string_vec *names);

/* These return -1 with errno set on failure. */
int archive_write(const struct archive *archive, const char *file, const void *bytes, size_t size);
int archive_read(const struct archive *archive, const char *file, struct buffer *bytes);

/* Takes the daemon's lock, and holds it until this process exits. */
int archive_lock(const struct archive *archive, struct error *err);

/*
 * The holder of that lock: 0 if there is none, -1 if it is outside our PID namespace. Needs root.
 * The holder must not call this, because closing any descriptor of a file drops its POSIX lock.
 */
pid_t archive_daemon_pid(const struct archive *archive);
