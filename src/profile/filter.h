/* Applies a selector to a profile. No sample can be added to one that has been filtered. */
#pragma once

#include "base/error.h"
#include "profile/selector.h"

/* By names and --exclude alone: for a live profile, whose other selectors the kernel applied. */
void filter_by_names(struct profile *profile, const struct selector *selector);
void filter_by_all(struct profile *profile, const struct selector *selector);

/* profile_split_tasks(), and then filter_by_names(), since --exclude may name a task's group. */
void filter_split_tasks(struct profile *profile, const struct selector *selector,
			const struct grouping *grouping);

/* Drops the samples that filter_by_all() would, or most. The contexts stay, to be checked against.
 */
void filter_samples_early(struct profile *profile, const struct selector *selector);

/* These fail, with near matches, if a value of a selector matches no context. */
int filter_check_names(const struct profile *profile, const struct selector *selector,
		       struct error *err);
int filter_check_namespace(const struct profile *profile, const struct ns_selector *ns,
			   struct error *err);
int filter_check_all(const struct profile *profile, const struct selector *selector,
		     struct error *err);
