#include "container/scan.h"

#include "base/clock.h"
#include "container/memory_accounts.h"
#include "container/task_contexts.h"
#include "profile/filter.h"

static struct profile *scan(const struct hierarchies *hierarchies, const struct selector *selector,
			    bool list_all, bool with_memory)
{
	struct profile *profile = profile_create();
	struct task_contexts *contexts =
		task_contexts_create(hierarchies, selector, list_all, NULL);

	struct memory_accounts accounts = { .hierarchies = hierarchies, .contexts = contexts };

	task_contexts_scan(contexts);
	if (with_memory)
		memory_accounts_measure(&accounts, clock_read(CLOCK_REALTIME));
	memory_accounts_record(&accounts, profile, true);
	memory_accounts_deinit(&accounts);
	task_contexts_end_profile(contexts, profile, true);
	task_contexts_destroy(contexts);
	filter_by_names(profile, selector);
	return profile;
}

struct profile *scan_containers(const struct hierarchies *hierarchies,
				const struct selector *selector, bool list_all)
{
	return scan(hierarchies, selector, list_all, true);
}

static int nothing_matches(struct error *err)
{
	error_hint(err, "`ctrprof ps` lists what runs; if it is yet to start, add --wait");
	error_hint(err,
		   "if it has ended, a recorder that ran then has its samples: add --attach NAME");
	return -1;
}

/* One process speaks for each cgroup in `running`, and another there may be in the namespace. */
static int check_namespace(const struct hierarchies *hierarchies, const struct profile *running,
			   struct ns_selector *ns, struct error *err)
{
	struct selector alone = { .namespaces = { ns, 1, 1 } };
	scoped_profile found = scan(hierarchies, &alone, true, false);

	return found->contexts.count ? 0 : filter_check_namespace(running, ns, err);
}

int scan_check_selector(const struct hierarchies *hierarchies, const struct selector *selector,
			struct error *err)
{
	/* An empty cgroup is a match, and each --pid was checked when it was parsed. */
	if (!selector_has_names(selector) && !selector->namespaces.count)
		return 0;

	struct selector broad = { .cgroups = selector->cgroups };
	scoped_profile running = scan(hierarchies, &broad, true, false);

	if (filter_check_names(running, selector, err))
		return nothing_matches(err);
	vec_for_each(ns, &selector->namespaces)
		if (check_namespace(hierarchies, running, ns, err))
			return nothing_matches(err);

	struct selector included = *selector;

	included.excludes.count = 0;

	scoped_profile together = scan(hierarchies, &included, true, false);

	if (together->contexts.count)
		return 0;
	error_format(err, 0, "each selector matches something, but nothing matches all of them");
	return nothing_matches(err);
}
