/* Processes' command lines. Reading one takes its mmap_lock, so an opener does that. */
#pragma once

#include "base/map.h"
#include "sandbox/sandbox.h"

#define MAX_COMMAND 256 /* bytes; the rest is cut */

/* Set `sandbox`, and zero the rest. */
struct commands {
	struct sandbox *sandbox;
	struct map known;
	size_t pending;
};

void commands_deinit(struct commands *commands);

/* Starts reading one, unless that was done. `name` tells the process from what it later execs. */
void commands_request(struct commands *commands, pid_t pid, const char *name, uint64_t owner);

/* Borrowed until the next sweep. NULL if it is not read yet, or the process had gone. */
const char *commands_find(const struct commands *commands, pid_t pid, const char *name);

/* Forgets those last requested before `time`. */
void commands_sweep(struct commands *commands, uint64_t time);
