#pragma once

#include "container/hierarchy.h"

/*
 * Turns a --cgroup argument into a path as /proc/PID/cgroup would show it, to be freed. If that
 * cgroup does not exist and `may_be_absent` is false, it is an error that lists near matches.
 */
char *cgroup_option_resolve(const struct hierarchies *hierarchies, const char *argument,
			    bool may_be_absent, struct error *err);
