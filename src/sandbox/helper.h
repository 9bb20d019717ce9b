/* A helper process: how it starts, and what it runs. */
#pragma once

#include "sandbox/job.h"

#define HELPER_ARGUMENT "--internal-helper"

/* How a helper exits when it cannot confine itself. */
#define HELPER_UNCONFINED 78

/* What main() runs if its first argument is HELPER_ARGUMENT. */
int helper_main(int argc, char **argv);

/*
 * Starts a fresh image of this program, which inherits no BPF descriptor and no copy of anyone's
 * stack. Returns its pid, and sets `socket` to our end, which does not block.
 */
pid_t helper_spawn(enum helper_kind kind, int *socket, struct error *err);

/*
 * For a helper that needs ctrprof's state, and so must start before anything is sampled. It is a
 * fork with no privilege, which ignores the terminal's signals and exits with what `run` returns.
 */
pid_t helper_fork(const char *name, int (*run)(int socket, const void *context),
		  const void *context, int *socket, struct error *err);

/* Its request is a row of subjects. */
void helper_run_forget(struct job_call *call);
