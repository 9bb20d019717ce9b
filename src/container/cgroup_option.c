#include "container/cgroup_option.h"

#include "base/fs.h"
#include "base/log.h"
#include "base/near.h"
#include "base/text.h"
#include "container/layout.h"

static bool exists(const struct hierarchies *hierarchies, const char *path)
{
	for_each_slot(slot, hierarchies)
		if (hierarchy_id_of(&hierarchies->slots[slot], path))
			return true;
	return false;
}

static char *normalise(const char *argument)
{
	scoped_free char *copy = mem_strdup(argument);
	struct buffer path = {};

	buffer_clear(&path);
	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		if (!strcmp(part, "..") && path.count) {
			path.count = strrchr(path.items, '/') - path.items;
			buffer_add(&path, "", 0);
		} else if (strspn(part, ".") < strlen(part)) { /* not "", "." or "..." */
			buffer_printf(&path, "/%s", part);
		}
	}
	buffer_add(&path, "/", !path.count);
	return path.items;
}

/* Takes off the longest cgroup mount point, also that of a hierarchy which is not sampled. */
static char *without_mount_point(const struct hierarchies *hierarchies, const char *path)
{
	const struct hierarchy *longest = NULL;
	const char *below = text_after(path, "/sys/fs/cgroup/");

	for_each_slot(slot, hierarchies) {
		const struct hierarchy *hierarchy = &hierarchies->slots[slot];

		if (fs_path_within(path, hierarchy->mount_point) &&
		    (!longest || strlen(hierarchy->mount_point) > strlen(longest->mount_point)))
			longest = hierarchy;
	}
	if (longest) {
		scoped_free char *joined =
			mem_printf("%s/%s", longest->root, path + strlen(longest->mount_point));

		return normalise(joined);
	}
	if (!below)
		return normalise(strcmp(path, "/sys/fs/cgroup") ? path : "/");

	scoped_free char *first = mem_strndup(path, below - path + strcspn(below, "/"));

	return normalise(access(first, F_OK) ? below : path + strlen(first));
}

struct child_search {
	const char *id;
	char *path;
};

static void match_container(const char *path, int directory, void *context)
{
	struct child_search *search = context;
	struct layout layout;

	if (!search->path && layout_parse(path, &layout) && !strcmp(layout.id, search->id))
		search->path = mem_strndup(path, layout.length);
}

/* The twin if this is a systemd node. A pod's may not exist yet; that of container `id` must. */
static char *systemd_twin(const struct hierarchies *hierarchies, const char *path, const char **id)
{
	struct child_search search = {};
	scoped_free char *twin = layout_systemd_twin(path, &search.id);

	if (!twin || !exists(hierarchies, "/kubepods.slice"))
		return NULL;
	*id = search.id;
	if (!search.id)
		return take_ptr(twin);
	for_each_slot(slot, hierarchies)
		hierarchy_walk(&hierarchies->slots[slot], twin, match_container, &search);
	return search.path;
}

static void offer_path(const char *path, int directory, void *near)
{
	near_offer(near, path);
}

static void explain_absence(const struct hierarchies *hierarchies, const char *path,
			    struct error *err)
{
	scoped_near near = { .wanted = path };

	for_each_slot(slot, hierarchies)
		hierarchy_walk(&hierarchies->slots[slot], hierarchies->slots[slot].root, offer_path,
			       &near);
	error_format(err, 0, "no cgroup matches --cgroup %s", path);
	near_hint(&near, err);
	if (hierarchies_are_partial(hierarchies))
		error_hint(
			err,
			"ctrprof sees only its own cgroups: it needs the host's cgroup namespace, or the host's /sys/fs/cgroup");
	error_hint(err, "if it is yet to be made, add --wait");
}

char *cgroup_option_resolve(const struct hierarchies *hierarchies, const char *argument,
			    bool may_be_absent, struct error *err)
{
	scoped_free char *typed = normalise(argument);
	scoped_free char *path = without_mount_point(hierarchies, typed);

	if (exists(hierarchies, path))
		return take_ptr(path);

	const char *id = NULL;
	scoped_free char *twin = systemd_twin(hierarchies, path, &id);
	bool awaits_twin = may_be_absent && !exists(hierarchies, "/kubepods");

	if (id && !twin && awaits_twin) {
		error_format(err, 0,
			     "this node uses systemd's cgroup names, so %s will never be made",
			     path);
		error_hint(err, "wait for it by its id: --container %.12s --wait", id);
		return NULL;
	}
	if (twin && (awaits_twin || exists(hierarchies, twin))) {
		log_note("this node uses systemd's cgroup names: %s is %s", path, twin);
		return take_ptr(twin);
	}
	if (may_be_absent)
		return take_ptr(path);
	explain_absence(hierarchies, twin ?: path, err);
	return NULL;
}

static bool is_among(const string_vec *known, const char *path)
{
	vec_for_each(other, known)
		if (fs_path_within(*other, path))
			return true;
	return false;
}

char *cgroup_option_among(const string_vec *known, const char *argument)
{
	vec_for_each(other, known)
		if (!strcmp(*other, argument))
			return mem_strdup(argument); /* [softirq] is no path */

	scoped_free char *typed = normalise(argument);
	const char *path =
		fs_path_within(typed, "/sys/fs/cgroup") ? typed + strlen("/sys/fs/cgroup") : typed;

	/* A v1 or hybrid mount point has one more part. */
	if (path != typed && *path && !is_among(known, path) &&
	    is_among(known, strchrnul(path + 1, '/')))
		path = strchrnul(path + 1, '/');

	struct child_search search = {};
	scoped_free char *twin =
		is_among(known, path) ? NULL : layout_systemd_twin(path, &search.id);

	if (!twin || !is_among(known, twin))
		return mem_strdup(*path ? path : "/");
	vec_for_each(other, known)
		if (search.id && fs_path_within(*other, twin))
			match_container(*other, -1, &search);
	return search.id ? search.path ?: mem_strdup(path) : take_ptr(twin);
}

void cgroup_options_among(const struct profile *profile, const string_vec *arguments,
			  struct interner *memory, string_vec *paths)
{
	scoped_vec string_vec known = {};

	vec_for_each(context, &profile->contexts)
		vec_push(&known, (*context)->cgroup ?: "/");
	vec_for_each(argument, arguments) {
		scoped_free char *path = cgroup_option_among(&known, *argument);

		vec_push(paths, intern_string(memory, path));
	}
}
