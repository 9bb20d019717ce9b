/* Tells the sampler which cgroups, processes and namespaces are selected. */
#pragma once

#include "container/hierarchy.h"
#include "kernel/sampler.h"
#include "profile/selector.h"

int selection_send(struct sampler *sampler, const struct hierarchies *hierarchies,
		   const struct selector *selector, struct error *err);

/*
 * Follows the making or the removal of a cgroup. Returns whether the sampler's verdicts may now be
 * wrong, which a new epoch mends.
 */
bool selection_follow(struct sampler *sampler, const struct hierarchies *hierarchies,
		      const struct selector *selector, const struct cgroup_record *record);
