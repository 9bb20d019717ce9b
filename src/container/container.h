/* The containers seen so far, by cgroup. Their names outlive them. */
#pragma once

#include "base/map.h"
#include "container/stores.h"

/* A container, or a cgroup that is none: that has neither id nor name. */
struct container {
	char *cgroup;
	char *id;
	struct metadata metadata;
	bool is_named; /* nothing more is to be learnt */
	unsigned int tries;
	uint64_t next_try, last_used;
};

/* Zeroed is empty. */
struct containers {
	struct map by_cgroup;
	struct stores stores;
};

void containers_deinit(struct containers *containers);

/* The container that holds a cgroup, borrowed until the next sweep. */
struct container *containers_get(struct containers *containers, const char *cgroup);

/* Whether it is time to try, or try again, to read its names: less often as tries fail. */
bool container_wants_naming(const struct container *container);

/* `pid` is a process in the container, or 0. */
void containers_name(struct containers *containers, struct container *container, pid_t pid);

/* Whether its names have come, or are so late that a selection by name should not wait. */
bool container_is_settled(const struct container *container);

/* Forgets those last asked for before `time`. */
void containers_sweep(struct containers *containers, uint64_t time);
