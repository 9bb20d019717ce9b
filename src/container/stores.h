/*
 * Finds where a container's runtime keeps its files. Those places get moved, so the container's own
 * parent process is asked first: a containerd shim runs in its task's directory, and conmon has it
 * as an argument. Places found that way, and the usual ones, serve when the process is gone.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "container/metadata.h"

struct store {
	enum store_kind kind;
	const char *directory;
};

/* Zeroed is ready. */
struct stores {
	VEC(struct store) learnt;
};

void stores_deinit(struct stores *stores);
void stores_learn(struct stores *stores, enum store_kind kind, const char *directory);

enum store_answer {
	STORE_FOUND,
	STORE_UNREADABLE, /* a runtime watches the container, and may be writing its files */
	STORE_UNCLAIMED,
};

/* `pid` is any process of the container, or 0. */
enum store_answer stores_read(struct stores *stores, const char *cgroup, const char *id, pid_t pid,
			      struct metadata *metadata);

/*
 * For a cgroup whose path shows no id: the id of the containerd task that it lies in, to be freed.
 * *length is that of the task's own part of the path.
 */
char *stores_find_task(struct stores *stores, const char *cgroup, pid_t pid, size_t *length);
