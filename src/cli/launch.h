/* `-- COMMAND`: a child in a cgroup of its own, held back until sampling runs. */
#pragma once

#include <sys/types.h>

#include "container/hierarchy.h"

struct launch {
	const struct hierarchy *hierarchy;
	char *cgroup; /* NULL if there is none to remove */
	pid_t pid;    /* 0 once it is reaped */
	int gate;     /* closed unwritten, it makes the child give up */
	int pidfd;    /* readable when it has ended */
};

/* With `quiet_stdout`, the command's stdout goes to stderr, since ours carries the data. */
int launch_prepare(struct launch *launch, const struct hierarchies *hierarchies, char **command,
		   bool quiet_stdout, struct error *err);
void launch_release(struct launch *launch);

/* For a command that has ended: its exit status, or 128 plus the signal that ended it. */
int launch_reap(struct launch *launch);

/* What the command left running moves to ctrprof's own cgroup, and runs on. */
void launch_deinit(struct launch *launch);
