/* The node's own files, for a ctrprof that runs in a container. */
#pragma once

#include <stdbool.h>

/* What --host-root gave. It must outlive its use. */
void host_set_root(const char *path);

const char *host_given_root(void); /* NULL if none was */

/*
 * An O_PATH descriptor, or -1. Unless one was given, it is the root of the first process, which is
 * the host's if ctrprof shares the host's pids; else /host, where `kubectl debug` mounts it.
 */
int host_open_root(void);

/* That, unless it is our own root too. */
int host_open_other_root(void);

#define HOST_NAME_SIZE 256

/* $CTRPROF_HOST, since a pod has a host name of its own; or else the host name. Returns `name`. */
const char *host_name(char name[HOST_NAME_SIZE]);

/* Whether a directory is the host's root or our own. */
bool host_is_root(int directory);
