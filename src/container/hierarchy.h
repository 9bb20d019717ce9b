/* The mounted cgroup hierarchies, and going between a cgroup's id and its path in one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define MAX_CONTROL_FILE (64 * KIB)

/* v2, then the v1 controllers that containers may be told apart by. */
enum hierarchy_slot {
	SLOT_V2,
	SLOT_CPU,
	SLOT_CPUACCT,
	SLOT_MEMORY,
	SLOT_PIDS,
	SLOT_CPUSET,
	SLOTS,
};

struct hierarchy {
	char *mount_point; /* NULL if absent, or if it shares an earlier slot's hierarchy */
	int fd;
	uint32_t id; /* the kernel's number for it; 0 for v2 */
	char *root;  /* the path of the cgroup at the mount point */
	/* The mount is a cgroup namespace's own, so the host's paths are not to be had. */
	bool is_partial;
};

struct hierarchies {
	struct hierarchy slots[SLOTS];
};

#define for_each_slot(slot, hierarchies)                                                           \
	for (int slot = 0; slot < SLOTS; slot++)                                                   \
		if ((hierarchies)->slots[slot].mount_point)

/* Zeroed, or after a failure, it is ready for hierarchies_deinit() too. */
int hierarchies_init(struct hierarchies *hierarchies, struct error *err);
void hierarchies_deinit(struct hierarchies *hierarchies);
bool hierarchies_are_partial(const struct hierarchies *hierarchies);

/* Opens a cgroup's directory, or a file in it. -1 with errno set. */
int hierarchy_open(const struct hierarchy *hierarchy, const char *path, const char *file,
		   int flags);

/* Returns the text of a cgroup's file, which is empty if that is not there. */
const char *hierarchy_read(const struct hierarchy *hierarchy, const char *path, const char *file,
			   struct buffer *text);

/* 0 if there is no such cgroup. */
uint64_t hierarchy_id_of(const struct hierarchy *hierarchy, const char *path);

/* To be freed. NULL if the cgroup is gone or lies outside the mount. */
char *hierarchy_path_of(const struct hierarchy *hierarchy, uint64_t id);

typedef void cgroup_visitor(const char *path, int directory, void *context);

/* Visits the cgroup at `path` and all below it, parents first. */
void hierarchy_walk(const struct hierarchy *hierarchy, const char *path, cgroup_visitor *visit,
		    void *context);
