#pragma once

#include "base/error.h"
#include "kernel/tuning.h"
#include "profile/profile.h"

/*
 * A copy of a stored profile in which frames that had no symbols are named, from debug files found
 * by build id on this machine, in `directories`, or through debuginfod. It needs no privilege, and
 * waits for its helpers.
 */
struct profile *symbolize_stored(const struct profile *profile, const string_vec *directories,
				 struct tuning tuning, struct error *err);
