#include "profile/filter.h"

#include "base/fs.h"
#include "base/near.h"

static void keep_origins(struct profile *profile, const struct selector *selector, bool by_all)
{
	scoped_map accepted = {};
	size_t origins = 0, samples = 0;

	vec_for_each(entry, &profile->origins) {
		struct profile_origin *origin = *entry;
		bool placed =
			selector_has_namespace(selector, origin) &&
			(!selector->cgroups.count || selector_has_cgroup(selector, origin->cgroup));

		if (selector_accepts_names(selector, origin) && (placed || !by_all)) {
			map_set(&accepted, map_key(origin), origin);
			profile->origins.items[origins++] = origin;
		}
	}
	vec_for_each(sample, &profile->samples)
		if (map_get(&accepted, map_key((*sample)->origin)))
			profile->samples.items[samples++] = *sample;
	profile->origins.count = origins;
	profile->samples.count = samples;
	map_deinit(&profile->sample_index);
}

void filter_by_names(struct profile *profile, const struct selector *selector)
{
	keep_origins(profile, selector, false);
}

/* Lost samples have no pid, so any beside a selected process may be its own, and are kept. */
static void keep_pids(struct profile *profile, const struct selector *selector)
{
	scoped_map homes = {};
	size_t kept = 0;

	vec_for_each(origin, &profile->origins) {
		(*origin)->taken = (*origin)->queued_time = 0;
		(*origin)->is_listed = (*origin)->queue_measured = false;
	}
	vec_for_each(sample, &profile->samples)
		if (selector_has_pid(selector, (*sample)->pid) || (*sample)->origin->may_be_any)
			map_set(&homes, map_key((*sample)->origin), *sample);
	vec_for_each(sample, &profile->samples) {
		if ((*sample)->loss ? map_get(&homes, map_key((*sample)->origin)) != NULL
				    : selector_has_pid(selector, (*sample)->pid)) {
			(*sample)->origin->taken += (*sample)->count;
			profile->samples.items[kept++] = *sample;
		}
	}
	profile->samples.count = kept;
}

void filter_by_all(struct profile *profile, const struct selector *selector)
{
	keep_origins(profile, selector, true);
	if (selector->pids.count)
		keep_pids(profile, selector);
}

static int check_name(const struct profile *profile, enum name_option option, const char *pattern,
		      struct error *err)
{
	scoped_near near = { .wanted = pattern };
	scoped_buffer name = {};

	vec_for_each(origin, &profile->origins) {
		if (selector_name_matches(option, pattern, *origin))
			return 0;
		selector_name_of(option, *origin, &name);
		near_offer(&near, name.items);
	}
	error_format(err, 0, "no %s matches --%s %s", selector_option_name(option),
		     selector_option_name(option), pattern);
	near_hint(&near, err);
	return -1;
}

int filter_check_names(const struct profile *profile, const struct selector *selector,
		       struct error *err)
{
	for (int option = 0; option < NAME_OPTIONS; option++)
		vec_for_each(pattern, &selector->names[option])
			if (check_name(profile, option, *pattern, err))
				return -1;
	return 0;
}

int filter_check_namespace(const struct profile *profile, const struct ns_selector *ns,
			   struct error *err)
{
	const struct selector alone = { .namespaces = { (struct ns_selector *)ns, 1, 1 } };
	const char *type = namespace_type_name(ns->type);
	scoped_free char *wanted = mem_printf("%s:%u", type, ns->ino);
	scoped_near near = { .wanted = wanted };

	vec_for_each(origin, &profile->origins) {
		const struct namespace_id *id = &(*origin)->namespaces[ns->type];
		scoped_free char *name = mem_printf("%s:%lu:%u", type, id->dev, id->ino);

		if (selector_has_namespace(&alone, *origin))
			return 0;
		if (id->ino)
			near_offer(&near, name);
	}
	error_format(err, 0, "no process is in the namespace --ns %s", wanted);
	near_hint(&near, err);
	return -1;
}

static int check_cgroup(const struct profile *profile, const char *path, struct error *err)
{
	scoped_near near = { .wanted = path };

	vec_for_each(origin, &profile->origins) {
		if ((*origin)->cgroup && fs_path_within((*origin)->cgroup, path))
			return 0;
		near_offer(&near, (*origin)->cgroup ?: "");
	}
	error_format(err, 0, "no cgroup matches --cgroup %s", path);
	near_hint(&near, err);
	return -1;
}

static int check_pid(const struct profile *profile, uint64_t pid, struct error *err)
{
	vec_for_each(sample, &profile->samples)
		if ((*sample)->pid == pid)
			return 0;
	return error_set(err, "no process matches --pid %lu", pid);
}

int filter_check_all(const struct profile *profile, const struct selector *selector,
		     struct error *err)
{
	vec_for_each(path, &selector->cgroups)
		if (check_cgroup(profile, *path, err))
			return -1;
	vec_for_each(ns, &selector->namespaces)
		if (filter_check_namespace(profile, ns, err))
			return -1;
	vec_for_each(pid, &selector->pids)
		if (check_pid(profile, *pid, err))
			return -1;
	return filter_check_names(profile, selector, err);
}
