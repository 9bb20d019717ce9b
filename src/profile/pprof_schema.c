#include "profile/pprof_schema.h"

#define AT(member) offsetof(struct labels, member)

const struct label_spec label_specs[] = {
	{ "host", AT(origin.host), false, false },
	{ "cgroup", AT(origin.cgroup), false, false },
	{ "cgroup_id", AT(origin.cgroup_id), true, false },
	{ "container", AT(origin.name), false, false },
	{ "container_id", AT(origin.id), false, false },
	{ "container_cgroup", AT(origin.container_cgroup), false, false },
	{ "container_cgroup_id", AT(origin.container_cgroup_id), true, false },
	{ "pod", AT(origin.pod), false, false },
	{ "namespace", AT(origin.kube_namespace), false, false },
	{ "image", AT(origin.image), false, false },
	{ "runtime", AT(origin.runtime), false, false },
	{ "pause", AT(pause), true, false },
	{ "unattributed", AT(unattributed), true, false },
	{ "process", AT(sample.process), false, false },
	{ "thread", AT(sample.thread), false, false },
	{ "pid", AT(sample.pid), true, false },
	{ "truncated", AT(cut), false, false },
	{ "lost", AT(sample.loss), false, false },
	{ "taken", AT(origin.taken), true, true },
	{ "listed", AT(listed), true, true },
	{ "limit_measured", AT(limit_measured), true, true },
	{ "limit_cgroup", AT(origin.limit.cgroup), false, true },
	{ "limit_millicpus", AT(limit_millicpus), true, true },
	{ "limit_periods", AT(origin.limit.periods), true, true },
	{ "throttled_periods", AT(origin.limit.throttled_periods), true, true },
	{ "throttled_ns", AT(origin.limit.throttled_time), true, true },
	{},
};
