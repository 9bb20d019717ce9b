#include "capture/census.h"

#include "base/near.h"
#include "capture/residents.h"

struct profile *census_take(const struct hierarchies *hierarchies, const struct selector *selector,
			    bool list_all)
{
	struct profile *profile = profile_create();
	struct residents residents;

	residents_init(&residents, hierarchies, selector, list_all);
	residents_take_census(&residents);
	residents_end_profile(&residents, profile, true);
	residents_deinit(&residents);
	profile_filter_names(profile, selector);
	return profile;
}

static int nothing_matches(const struct near *near, struct error *err)
{
	if (near)
		near_hint(near, err);
	error_hint(err, "`ctrprof ps` lists what runs; if it is yet to start, add --wait");
	return -1;
}

static int check_name(const struct profile *running, enum name_option option, const char *pattern,
		      struct error *err)
{
	scoped_near near = { .wanted = pattern };
	scoped_buffer name = {};

	vec_for_each(origin, &running->origins) {
		if (selector_name_matches(option, pattern, *origin))
			return 0;
		selector_name_of(option, *origin, &name);
		near_offer(&near, name.items);
	}
	error_format(err, 0, "no %s matches --%s %s", selector_option_name(option),
		     selector_option_name(option), pattern);
	return nothing_matches(&near, err);
}

static int check_namespace(const struct hierarchies *hierarchies, const struct profile *running,
			   struct ns_selector *ns, struct error *err)
{
	struct selector alone = { .namespaces = { ns, 1, 1 } };
	scoped_profile found = census_take(hierarchies, &alone, true);
	const char *type = namespace_type_name(ns->type);
	scoped_free char *wanted = mem_printf("%s:%u", type, ns->ino);
	scoped_near near = { .wanted = wanted };

	if (found->origins.count)
		return 0;
	vec_for_each(origin, &running->origins) {
		const struct namespace_id *id = &(*origin)->namespaces[ns->type];
		scoped_free char *name = mem_printf("%s:%lu:%u", type, id->dev, id->ino);

		if (id->ino)
			near_offer(&near, name);
	}
	error_format(err, 0, "no process is in the namespace --ns %s", wanted);
	return nothing_matches(&near, err);
}

int census_check(const struct hierarchies *hierarchies, const struct selector *selector,
		 struct error *err)
{
	/* An empty cgroup is a match, and each --pid was checked when it was parsed. */
	if (!selector_has_names(selector) && !selector->namespaces.count)
		return 0;

	struct selector broad = { .cgroups = selector->cgroups };
	scoped_profile running = census_take(hierarchies, &broad, true);

	for (int option = 0; option < NAME_OPTIONS; option++)
		vec_for_each(pattern, &selector->names[option])
			if (check_name(running, option, *pattern, err))
				return -1;
	vec_for_each(ns, &selector->namespaces)
		if (check_namespace(hierarchies, running, ns, err))
			return -1;

	struct selector included = *selector;

	included.excludes.count = 0;

	scoped_profile together = census_take(hierarchies, &included, true);

	if (together->origins.count)
		return 0;
	error_format(err, 0, "each selector matches something, but nothing matches all of them");
	return nothing_matches(NULL, err);
}
