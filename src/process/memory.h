/* Reads a living process's memory. Like a stack's copy, it is never written to a file or a log. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"

/* Zeroed but for `task`, it is ready. Each page is read once. */
struct remote {
	pid_t task;
	struct map pages;
};

#define scoped_remote scoped(remote_deinit) struct remote

void remote_deinit(struct remote *remote);

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);
