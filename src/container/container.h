/* The containers seen so far, by cgroup. Their names outlive them. */
#pragma once

#include "base/intern.h"
#include "container/stores.h"
#include "sandbox/sandbox.h"

/* A container, or a cgroup that is none: that has neither id nor name. */
struct container {
	char *cgroup;
	char *id;
	struct metadata metadata;
	bool is_named; /* nothing more is to be learnt */
	unsigned int tries;
	uint64_t next_try, last_used;
	struct containers *all;
	struct job naming;
	uint64_t owner; /* of that job */
	pid_t pid;	/* that it starts from */
};

/* Zeroed but for `sandbox`, it is empty. */
struct containers {
	struct sandbox *sandbox;
	struct map by_cgroup;
	struct stores stores;
	struct interner strings;
	size_t first_tries; /* that are under way */
	bool have_changed;  /* some names have come; its reader clears it */
};

void containers_deinit(struct containers *containers);

/* The container that holds a cgroup, borrowed until the next sweep. */
struct container *containers_get(struct containers *containers, const char *cgroup);

/* Whether it is time to try, or try again, to read its names: less often as tries fail. */
bool container_wants_naming(const struct container *container);

/* Starts a try. `pid` is a process in the container, or 0. */
void containers_name(struct containers *containers, struct container *container, pid_t pid,
		     uint64_t owner);
/* `age` is that of its process if no runtime claims it, and otherwise 0. */
void container_end_try(struct container *container, bool found, uint64_t age);

/* Whether its names have come, or are so late that a selection by name should not wait. */
bool container_is_settled(const struct container *container);

/* Forgets those last asked for before `time`. */
void containers_sweep(struct containers *containers, uint64_t time);
