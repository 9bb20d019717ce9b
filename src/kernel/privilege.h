/* What ctrprof needs from the machine, and what to tell the user when it is missing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct capability {
	const char *name;
	int number;
	bool essential;
	bool admin_will_do; /* CAP_SYS_ADMIN includes it */
	const char *purpose;
};

/* Ends with a NULL name. */
extern const struct capability capabilities[];

bool capability_is_held(const struct capability *capability);

/* Fails without an essential capability, and warns of the others. */
int privilege_check(struct error *err);
int privilege_check_btf(struct error *err);
int privilege_check_kernel(struct error *err);

/* Add the likely cause to an error from bpf() or perf_event_open(). */
void privilege_explain_bpf(struct error *err);
void privilege_explain_perf(struct error *err);

/* The inode number of ctrprof's PID namespace, or 0 if that is the host's. */
unsigned int privilege_own_pid_namespace(void);

/* A number in /proc/sys/kernel, or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
