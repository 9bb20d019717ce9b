#pragma once

#include "base/vec.h"
#include "container/hierarchy.h"
#include "profile/profile.h"

/*
 * Turns a --cgroup argument into a path as /proc/PID/cgroup would show it, to be freed. If that
 * cgroup does not exist and `may_be_absent` is false, it is an error that lists near matches.
 */
char *cgroup_option_resolve(const struct hierarchies *hierarchies, const char *argument,
			    bool may_be_absent, struct error *err);

/* The same for another machine, of whose cgroups only these paths are known. It never fails. */
char *cgroup_option_among(const string_vec *known, const char *argument);

/* That for each of `arguments`, among a profile's cgroups. The paths are kept in `memory`. */
void cgroup_options_among(const struct profile *profile, const string_vec *arguments,
			  struct interner *memory, string_vec *paths);
