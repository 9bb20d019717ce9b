/* What ctrprof needs from the machine, and what to tell the user when it is missing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct capability {
	const char *name;
	int number;
	enum {
		NEEDED_TO_SAMPLE,
		NEEDED_FOR_NAMES,
		NEEDED_RARELY
	} need;
	bool admin_will_do; /* CAP_SYS_ADMIN includes it */
	const char *purpose;
};

/* Ends with a NULL name. */
extern const struct capability capabilities[];

bool privilege_holds(int capability);
bool capability_is_held(const struct capability *capability);

/* Fails without a capability that sampling needs, and warns of those that names need. */
int privilege_check(struct error *err);
int privilege_check_btf(struct error *err);

/* The inode number of ctrprof's own namespace, or 0 if that is the host's. */
unsigned int privilege_own_pid_namespace(void);
unsigned int privilege_own_user_namespace(void);

/* A number in /proc/sys/kernel, or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
