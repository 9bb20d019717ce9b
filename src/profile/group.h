/* What counts as one "container" in the output. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct grouping {
	enum {
		BY_CONTAINER,
		BY_POD,
		BY_KUBE_NAMESPACE,
		BY_IMAGE,
		BY_CGROUP,
		BY_HOST,
		BY_SERVICE,
		BY_PROCESS,
		BY_THREAD,
		BY_NS
	} by;
	enum namespace_type ns_type;
};

#define NAMESPACE_TYPE_LIST "cgroup, ipc, mnt, net, pid, time, user or uts"
#define GROUPING_CHOICES                                                                           \
	"container, pod, namespace, service, image, cgroup, host, process, thread or ns:TYPE, where TYPE is " NAMESPACE_TYPE_LIST

#define SHORT_ID_LENGTH 12

static inline bool grouping_is_by_task(const struct grouping *grouping)
{
	return grouping->by == BY_PROCESS || grouping->by == BY_THREAD;
}

/* Parses the argument of --by. */
bool grouping_parse(struct grouping *grouping, const char *text);

/* "container", "pod" and so on. */
const char *grouping_name(const struct grouping *grouping);
const char *grouping_plural_ending(const struct grouping *grouping);

/*
 * Replaces `name` with the context's group, not yet made printable. A context without the label
 * that is grouped by keeps its container's name, so that unrelated work is never lumped together.
 */
void group_name(const struct grouping *grouping, const struct profile_context *context,
		struct buffer *name);

/* The same as it is shown. Returns the text. */
const char *group_printable_name(const struct grouping *grouping,
				 const struct profile_context *context, struct buffer *name);

/* Replaces `name` with the group of a wait's other side, or with "[timer]" or "[interrupt]". */
void other_name(const struct grouping *grouping, const struct profile_other *other,
		struct buffer *name);
