#include "profile/filter.h"

#include "base/fs.h"
#include "base/near.h"
#include "profile/choose.h"
#include "profile/memory.h"

static bool accepts(const struct selector *selector, const struct profile_context *context,
		    bool by_all)
{
	bool placed = selector_has_namespace(selector, context) &&
		      (!selector->cgroups.count || selector_has_cgroup(selector, context->cgroup));

	return selector_accepts_names(selector, context) && (placed || !by_all);
}

static void keep_contexts(struct profile *profile, const struct selector *selector, bool by_all)
{
	scoped_map accepted = {};
	size_t contexts = 0, samples = 0;

	vec_for_each(entry, &profile->contexts) {
		struct profile_context *context = *entry;

		if (accepts(selector, context, by_all)) {
			map_set(&accepted, map_key(context), context);
			profile->contexts.items[contexts++] = context;
		}
	}
	vec_for_each(sample, &profile->samples)
		if (map_get(&accepted, map_key((*sample)->context)))
			profile->samples.items[samples++] = *sample;
	profile->contexts.count = contexts;
	profile->samples.count = samples;
	map_deinit(&profile->sample_index);
	map_deinit(&profile->context_index);
	memory_follow_contexts(profile);
}

void filter_by_names(struct profile *profile, const struct selector *selector)
{
	keep_contexts(profile, selector, false);
}

void filter_split_tasks(struct profile *profile, const struct selector *selector,
			const struct grouping *grouping)
{
	if (!grouping_is_by_task(grouping))
		return;
	profile_split_tasks(profile, grouping);
	filter_by_names(profile, selector);
}

/* Readings are of whole containers, so they stay for those that the processes are in. */
static void keep_memory_of_pids(struct profile *profile, const struct selector *selector)
{
	scoped_map homes = {};

	vec_keep_if(sample, &profile->held, selector_has_pid(selector, (*sample)->pid));
	vec_for_each(sample, &profile->held)
		map_set(&homes, memory_cgroup_key((*sample)->context), &homes);
	vec_for_each(sample, &profile->samples)
		map_set(&homes, memory_cgroup_key((*sample)->context), &homes);
	vec_for_each(reading, &profile->readings)
		if (reading->victim && selector_has_pid(selector, reading->victim_pid))
			map_set(&homes, memory_cgroup_key(reading->context), &homes);
	vec_keep_if(reading, &profile->readings,
		    map_get(&homes, memory_cgroup_key(reading->context)));
}

/* Lost samples have no pid, so any beside a selected process may be its own, and are kept. */
static void keep_pids(struct profile *profile, const struct selector *selector)
{
	scoped_map homes = {};
	size_t kept = 0;

	vec_for_each(context, &profile->contexts) {
		(*context)->taken = (*context)->waits_taken = (*context)->queued_time = 0;
		(*context)->is_listed = (*context)->queue_measured = false;
	}
	vec_for_each(sample, &profile->samples)
		if (selector_has_pid(selector, (*sample)->pid) || (*sample)->context->may_be_any)
			map_set(&homes, map_key((*sample)->context), *sample);
	vec_for_each(sample, &profile->samples) {
		if ((*sample)->loss ? map_get(&homes, map_key((*sample)->context)) != NULL
				    : selector_has_pid(selector, (*sample)->pid)) {
			profile_count_as_taken(profile, *sample);
			profile->samples.items[kept++] = *sample;
		}
	}
	profile->samples.count = kept;
	keep_memory_of_pids(profile, selector);
}

void filter_by_all(struct profile *profile, const struct selector *selector)
{
	keep_contexts(profile, selector, true);
	if (selector->pids.count)
		keep_pids(profile, selector);
}

void filter_samples_early(struct profile *profile, const struct selector *selector)
{
	scoped_map accepted = {};

	vec_for_each(context, &profile->contexts)
		if (accepts(selector, *context, true))
			map_set(&accepted, map_key(*context), *context);
		else
			(*context)->taken = (*context)->waits_taken = 0;
	vec_keep_if(sample, &profile->samples,
		    selector->pids.count && !(*sample)->loss
			    ? selector_has_pid(selector, (*sample)->pid)
			    : map_get(&accepted, map_key((*sample)->context)) != NULL);
	map_deinit(&profile->sample_index);
}

static int check_name(const struct profile *profile, enum name_option option, const char *pattern,
		      struct error *err)
{
	scoped_near near = { .wanted = pattern };
	scoped_buffer name = {};

	vec_for_each(context, &profile->contexts) {
		if (selector_name_matches(option, pattern, *context))
			return 0;
		selector_name_of(option, *context, &name);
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

	vec_for_each(context, &profile->contexts) {
		const struct namespace_id *id = &(*context)->namespaces[ns->type];
		scoped_free char *name = mem_printf("%s:%lu:%u", type, id->dev, id->ino);

		if (selector_has_namespace(&alone, *context))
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

	vec_for_each(context, &profile->contexts) {
		if ((*context)->cgroup && fs_path_within((*context)->cgroup, path))
			return 0;
		near_offer(&near, (*context)->cgroup ?: "");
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
	vec_for_each(sample, &profile->held)
		if ((*sample)->pid == pid)
			return 0;
	vec_for_each(reading, &profile->readings)
		if (reading->victim_pid == pid)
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
