/* Has a helper drop the last references to containers' files. Only the sandbox uses this. */
#pragma once

#include "sandbox/sandbox.h"

struct releaser {
	struct sandbox *sandbox;
	struct job job;
	fd_vec boxes, paths;
	size_t boxes_sent;
};

void releaser_init(struct releaser *releaser, struct sandbox *sandbox);
void releaser_deinit(struct releaser *releaser);

/* Takes a box or an O_PATH descriptor, unless it is -1. They go in batches, or when flushed. */
void releaser_add(struct releaser *releaser, int *fd, bool is_box);
void releaser_flush(struct releaser *releaser);
bool releaser_is_empty(const struct releaser *releaser);
