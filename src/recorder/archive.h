/*
 * A recorder's directory: its settings, its keeper's lock and socket, and a pprof file for each
 * interval. Each file appears whole or not at all, and none is ever changed.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define DEFAULT_ARCHIVES "/var/lib/ctrprof"
#define NO_GROUP ((gid_t)-1)

#define ARCHIVE_SETTINGS "settings"
#define ARCHIVE_SOCKET "socket"
#define ARCHIVE_LOG "log"

struct archive {
	const char *name;
	char *path; /* NULL if it is not open */
	int fd;
};

#define scoped_archive scoped(archive_close) struct archive

bool archive_name_is_valid(const char *name);

/* With NULL for `parent`, where it was started, else the default. ENOENT if there is none. */
int archive_open(struct archive *archive, const char *name, const char *parent, struct error *err);
int archive_create(struct archive *archive, const char *name, const char *parent,
		   struct error *err);
void archive_close(struct archive *archive);
bool archive_is_removed(const struct archive *archive);

/* Lets only root in, and `group` to read. Makes it findable by its name alone. */
int archive_publish(const struct archive *archive, gid_t group, struct error *err);

/* Removes only what a recorder puts there. */
int archive_remove(const struct archive *archive, struct error *err);

/* Appends each recorder's name, to be freed, in order. */
void archive_list_names(const char *parent, string_vec *names);

/* -1 with errno set. */
int archive_write(const struct archive *archive, const char *file, const void *bytes, size_t size);
int archive_read(const struct archive *archive, const char *file, struct buffer *bytes);

/* Makes this process the keeper for as long as it lives. */
int archive_lock(const struct archive *archive, struct error *err);

/* For root. 0 if there is none; -1 if it is outside our PID namespace. */
pid_t archive_keeper(const struct archive *archive);
