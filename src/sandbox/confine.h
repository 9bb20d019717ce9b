#pragma once

#include "base/error.h"

/*
 * Leaves this process able to read and write the descriptors that it is given, and little else:
 * no user id of value, no capability, no way to open, connect, signal or execute, bounded memory.
 */
int sandbox_enter(struct error *err);

/* Its first part: no user and no capability. */
int sandbox_drop_privileges(struct error *err);
