#include "profile/group.h"

#include "base/text.h"

static const char *const names[] = {
	[BY_CONTAINER] = "container", [BY_POD] = "pod",		[BY_KUBE_NAMESPACE] = "namespace",
	[BY_IMAGE] = "image",	      [BY_CGROUP] = "cgroup",	[BY_HOST] = "host",
	[BY_SERVICE] = "service",     [BY_PROCESS] = "process", [BY_THREAD] = "thread",
};

const char *grouping_name(const struct grouping *grouping)
{
	return grouping->by == BY_NS ? "namespace" : names[grouping->by];
}

const char *grouping_plural_ending(const struct grouping *grouping)
{
	return grouping->by == BY_PROCESS ? "es" : "s";
}

bool grouping_parse(struct grouping *grouping, const char *text)
{
	const char *type_name = text_after(text, "ns:");
	int type = type_name ? namespace_type_parse(type_name, strlen(type_name)) : -1;

	if (type >= 0) {
		*grouping = (struct grouping){ BY_NS, type };
		return true;
	}
	for (size_t by = 0; by < ARRAY_SIZE(names); by++) {
		if (!strcmp(text, names[by])) {
			*grouping = (struct grouping){ .by = by };
			return true;
		}
	}
	return false;
}

static void add_container(struct buffer *name, const struct profile_context *context)
{
	if ((context->name || context->id) && context->pod && context->kube_namespace)
		buffer_printf(name, "%s/%s/", context->kube_namespace, context->pod);
	if (context->name)
		buffer_add_string(name, context->name);
	else if (context->id)
		buffer_printf(name, "%.*s", SHORT_ID_LENGTH, context->id);
	else
		buffer_add_string(name, context->cgroup ?: "[unknown]");
}

static void add_namespace(struct buffer *name, enum namespace_type type,
			  const struct namespace_id *ns)
{
	buffer_printf(name, "%s:[%u]", namespace_type_name(type), ns->ino);
	if (ns->lifetime)
		buffer_printf(name, "#%u", ns->lifetime + 1);
}

/* "web 4711: gunicorn app", or "web 4711/4713 pool-1: gunicorn app". */
static void add_task(struct buffer *name, const struct profile_context *context)
{
	add_container(name, context);
	buffer_printf(name, " %lu", context->pid);
	if (context->tid)
		buffer_printf(name, "/%lu", context->tid);
	if (context->thread)
		buffer_printf(name, " %s", context->thread);
	buffer_printf(name, ": %s", context->command ?: "?");
}

void group_name(const struct grouping *grouping, const struct profile_context *context,
		struct buffer *name)
{
	const struct namespace_id *ns = &context->namespaces[grouping->ns_type];

	buffer_clear(name);
	if (grouping->by == BY_POD && context->pod && context->kube_namespace)
		buffer_printf(name, "%s/%s", context->kube_namespace, context->pod);
	else if (grouping->by == BY_KUBE_NAMESPACE && context->kube_namespace)
		buffer_add_string(name, context->kube_namespace);
	else if (grouping->by == BY_SERVICE && context->service)
		buffer_add_string(name, context->service);
	else if (grouping->by == BY_IMAGE && context->image)
		buffer_add_string(name, context->image);
	else if (grouping->by == BY_CGROUP && context->cgroup)
		buffer_add_string(name, context->cgroup);
	else if (grouping->by == BY_HOST && context->host)
		buffer_add_string(name, context->host);
	else if (grouping_is_by_task(grouping) && context->pid)
		add_task(name, context);
	else if (grouping->by == BY_NS && ns->ino)
		add_namespace(name, grouping->ns_type, ns);
	else
		add_container(name, context);
}

const char *group_printable_name(const struct grouping *grouping,
				 const struct profile_context *context, struct buffer *name)
{
	scoped_buffer raw = {};

	group_name(grouping, context, &raw);
	buffer_clear(name);
	text_add_name(name, raw.items);
	return name->items;
}

void other_name(const struct grouping *grouping, const struct profile_other *other,
		struct buffer *name)
{
	buffer_clear(name);
	if (other->context)
		group_name(grouping, other->context, name);
	else
		buffer_add_string(name, other->kind == OTHER_TIMER ? MARK_TIMER : MARK_INTERRUPT);
}
