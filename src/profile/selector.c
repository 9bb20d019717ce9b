#include "profile/selector.h"

#include <fnmatch.h>

#include "base/fs.h"
#include "base/text.h"

void selector_deinit(struct selector *selector)
{
	vec_free(&selector->cgroups);
	for (int option = 0; option < NAME_OPTIONS; option++)
		vec_free(&selector->names[option]);
	vec_free(&selector->excludes);
	vec_free(&selector->namespaces);
	vec_free(&selector->pids);
}

bool ns_selector_parse(struct ns_selector *ns, const char *text)
{
	size_t length = strcspn(text, ":");
	int type = namespace_type_parse(text, length);
	uint64_t dev = 0, ino;

	if (type < 0 || !text[length])
		return false;

	const char *rest = text + length + 1;
	bool bracketed = *rest == '[' && text_ends_with(rest, "]");
	scoped_free char *numbers = mem_strndup(rest + bracketed, strlen(rest) - 2UL * bracketed);
	char *colon = strchr(numbers, ':');

	if (colon)
		*colon = '\0';
	if ((colon && !text_to_u64(numbers, &dev)) ||
	    !text_to_u64(colon ? colon + 1 : numbers, &ino) || !ino || ino > UINT32_MAX)
		return false;
	*ns = (struct ns_selector){ type, dev, ino };
	return true;
}

const char *selector_option_name(enum name_option option)
{
	static const char *const names[NAME_OPTIONS] = { "container", "pod", "namespace" };

	return names[option];
}

void selector_describe(const struct selector *selector, struct buffer *text)
{
	vec_for_each(path, &selector->cgroups)
		buffer_printf(text, "cgroup %s ", *path);
	for (int option = 0; option < NAME_OPTIONS; option++)
		vec_for_each(name, &selector->names[option])
			buffer_printf(text, "%s %s ", selector_option_name(option), *name);
	vec_for_each(ns, &selector->namespaces)
		buffer_printf(text, "%s:[%u] ", namespace_type_name(ns->type), ns->ino);
	vec_for_each(pid, &selector->pids)
		buffer_printf(text, "process %lu ", *pid);
}

bool selector_has_names(const struct selector *selector)
{
	for (int option = 0; option < NAME_OPTIONS; option++)
		if (selector->names[option].count)
			return true;
	return false;
}

bool selector_is_empty(const struct selector *selector)
{
	return !selector->cgroups.count && !selector->namespaces.count && !selector->pids.count &&
	       !selector_has_names(selector);
}

/* A name with brackets of its own matches itself too. */
static bool glob_matches(const char *pattern, const char *name)
{
	return name && (!strcmp(pattern, name) || !fnmatch(pattern, name, 0));
}

void selector_name_of(enum name_option option, const struct profile_context *context,
		      struct buffer *name)
{
	static const struct grouping groupings[NAME_OPTIONS] = {
		[SELECT_CONTAINER] = { .by = BY_CONTAINER },
		[SELECT_POD] = { .by = BY_POD },
		[SELECT_KUBE_NAMESPACE] = { .by = BY_KUBE_NAMESPACE },
	};
	bool has_label = option == SELECT_CONTAINER ? context->id || context->name
						    : context->pod && context->kube_namespace;

	buffer_clear(name);
	if (has_label)
		group_name(&groupings[option], context, name);
}

/* "db" and "*db*" are names: they must not take in every container whose id has those digits. */
static bool id_matches(const char *pattern, const struct profile_context *context)
{
	const size_t telling_digits = 4;

	if (!context->id)
		return false;
	if (!context->name && strspn(pattern, "0123456789abcdef") &&
	    glob_matches(pattern, context->id))
		return true;
	return text_after(context->id, pattern) &&
	       (!context->name || strlen(pattern) >= telling_digits);
}

bool selector_name_matches(enum name_option option, const char *pattern,
			   const struct profile_context *context)
{
	scoped_buffer full = {};

	selector_name_of(option, context, &full);
	if (!full.count)
		return false;
	if (option == SELECT_CONTAINER && strchr(pattern, '/') &&
	    glob_matches(pattern, context->service))
		return true;
	if (option == SELECT_POD && !strchr(pattern, '/'))
		return glob_matches(pattern, context->pod);
	if (option == SELECT_CONTAINER && !strchr(pattern, '/'))
		return glob_matches(pattern, context->name) || id_matches(pattern, context);
	return glob_matches(pattern, full.items);
}

static bool option_accepts(const struct selector *selector, enum name_option option,
			   const struct profile_context *context)
{
	vec_for_each(pattern, &selector->names[option])
		if (selector_name_matches(option, *pattern, context))
			return true;
	return !selector->names[option].count;
}

static bool is_excluded(const struct selector *selector, const struct profile_context *context)
{
	scoped_buffer group = {};
	scoped_buffer shown = {};

	if (!selector->excludes.count)
		return false;
	group_name(&selector->grouping, context, &group);
	text_add_name(&shown, group.items);
	vec_for_each(pattern, &selector->excludes)
		if (glob_matches(*pattern, group.items) || glob_matches(*pattern, shown.items))
			return true;
	return false;
}

bool selector_accepts_names(const struct selector *selector, const struct profile_context *context)
{
	for (int option = 0; option < NAME_OPTIONS && !context->may_be_any; option++)
		if (!option_accepts(selector, option, context))
			return false;
	return !is_excluded(selector, context);
}

bool selector_has_cgroup(const struct selector *selector, const char *path)
{
	vec_for_each(cgroup, &selector->cgroups)
		if (path && fs_path_within(path, *cgroup))
			return true;
	return false;
}

bool selector_has_namespace(const struct selector *selector, const struct profile_context *context)
{
	vec_for_each(ns, &selector->namespaces) {
		const struct namespace_id *id = &context->namespaces[ns->type];

		if (id->ino == ns->ino && (!ns->dev || id->dev == ns->dev))
			return true;
	}
	return !selector->namespaces.count;
}

bool selector_has_pid(const struct selector *selector, uint64_t pid)
{
	vec_for_each(wanted, &selector->pids)
		if (*wanted == pid)
			return true;
	return !selector->pids.count;
}
