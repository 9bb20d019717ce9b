/* The node's own files, for a ctrprof that runs in a container. */
#pragma once

/* What --host-root gave. It must outlive its use. */
void host_set_root(const char *path);

/*
 * An O_PATH descriptor, or -1. Unless one was given, it is the root of the first process, which is
 * the host's if ctrprof shares the host's pids; else /host, where `kubectl debug` mounts it.
 */
int host_open_root(void);
