/*
 * A recorder's directory in bpffs. There is one for each name, wherever the store is, so it is also
 * what reserves the name. Beside the pins it has two symlinks, which say where the store was put
 * and which store it was. Version 0.1.0 wrote neither, and did not lock the directory.
 */
#pragma once

#include "recorder/archive.h"

enum pin_state {
	PINS_NONE, /* or only some, from an interrupted start */
	PINS_OURS,
	PINS_OF_ANOTHER_BUILD,
};

/* The caller frees the path. */
char *pin_directory_path(const char *name);
enum pin_state pin_directory_state(const char *name);

/* Also true if it does not exist, or if we may not read it. */
bool pin_directory_is_empty(const char *name);

/* Appends the name of each directory that is not empty. The caller frees the names. */
void pin_directory_list_names(string_vec *names);

/* Opens one of the pinned maps, the same one each time. -1 if the pins are incomplete. */
int pin_directory_open_map(const char *name);

/* Mounts bpffs unless it is mounted. */
int pin_directory_mount(struct error *err);

/*
 * Creates the directory if need be, and locks it. Returns the descriptor that holds the lock. The
 * error's code is EAGAIN if another process holds the lock or has just removed the directory.
 */
int pin_directory_try_lock(const char *name, struct error *err);
bool pin_directory_is_locked(const char *name);

/* Notes that the pins belong to this store. Its settings must be written first. */
int pin_directory_set_store(const struct archive *archive, struct error *err);

/* The path that was noted, or NULL. The caller frees it. */
char *pin_directory_store_path(const char *name);

/* False if the pins were made for a different store. A moved store still matches. */
bool pin_directory_matches_store(const struct archive *archive);

/* Removes all pins, which ends the sampling. The directory and its lock stay. */
int pin_directory_clear(const char *name, struct error *err);
void pin_directory_remove_if_empty(const char *name);
