/* A task's cgroups and namespaces. `typed` is as for field_of(). */
#pragma once

#include "bpf/compat/task.h"

/* A kernel may be built without the controller. */
#define v1_cgroup_of(typed, cset, controller)                                                      \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, controller)                             \
		 ? v1_cgroup(typed, cset, bpf_core_enum_value(enum cgroup_subsys_id, controller))  \
		 : NULL)

static __always_inline struct cgroup *v1_cgroup(bool typed, struct css_set *cset, __u64 controller)
{
	void **subsys = (void *)cset + bpf_core_field_offset(cset->subsys) + 8 * controller;
	struct cgroup_subsys_state *css = typed ? *subsys : (void *)kernel_word(subsys);

	return field_of(typed, css, cgroup);
}

/* `slot` must be a constant. */
static __always_inline struct cgroup *cgroup_in_slot(bool typed, struct css_set *cset, int slot)
{
	switch (slot) {
	case 0:
		return field_of(typed, cset, dfl_cgrp);
	case 1:
		return v1_cgroup_of(typed, cset, cpu_cgrp_id);
	case 2:
		return v1_cgroup_of(typed, cset, cpuacct_cgrp_id);
	case 3:
		return v1_cgroup_of(typed, cset, memory_cgrp_id);
	case 4:
		return v1_cgroup_of(typed, cset, pids_cgrp_id);
	default:
		return v1_cgroup_of(typed, cset, cpuset_cgrp_id);
	}
}

/*
 * A namespace's inode number is reused as soon as it dies. From 6.18 each has an id that is not;
 * before that, `older_birth` is whatever else tells two lifetimes apart.
 */
#define read_namespace(typed, context, slot, namespace, older_birth)                               \
	do {                                                                                       \
		(context)->ns_inode[slot] = field_of(typed, namespace, ns.inum);                   \
		(context)->ns_birth[slot] = bpf_core_field_exists((namespace)->ns.ns_id)           \
						    ? field_of(typed, namespace, ns.ns_id)         \
						    : (__u64)(older_birth);                        \
	} while (0)

/* Reads through a NULL pointer give 0, which is right for an exiting task. */
static __always_inline void read_namespaces(bool typed, struct task_struct *task,
					    struct task_context *context)
{
	struct nsproxy *proxy = field_of(typed, task, nsproxy);
	struct cgroup_namespace *cgroup = field_of(typed, proxy, cgroup_ns);

	read_namespace(typed, context, NS_CGROUP, cgroup, field_of(typed, cgroup, root_cset));

	struct ipc_namespace *ipc = field_of(typed, proxy, ipc_ns);

	read_namespace(typed, context, NS_IPC, ipc,
		       bpf_core_field_exists(ipc->mq_mnt)
			       ? BPF_CORE_READ(ipc, mq_mnt, mnt_root, d_inode, i_ino)
			       : 0);

	struct mnt_namespace *mnt = field_of(typed, proxy, mnt_ns);
	struct net *net = field_of(typed, proxy, net_ns);

	read_namespace(typed, context, NS_MNT, mnt, field_of(typed, mnt, seq));
	read_namespace(typed, context, NS_NET, net, field_of(typed, net, hash_mix));

	const struct cred *cred = field_of(typed, task, real_cred);
	struct user_namespace *user = field_of(typed, cred, user_ns);
	struct uts_namespace *uts = field_of(typed, proxy, uts_ns);

	read_namespace(typed, context, NS_USER, user, user);
	read_namespace(typed, context, NS_UTS, uts, uts);
	if (bpf_core_field_exists(proxy->time_ns->ns)) {
		struct time_namespace *time = field_of(typed, proxy, time_ns);

		read_namespace(typed, context, NS_TIME, time, time);
	}

	struct pid *own = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = pid_at_level(own, BPF_CORE_READ(own, level));
	struct pid_namespace *pid = BPF_CORE_READ(upid, ns);

	read_namespace(false, context, NS_PID, pid,
		       BPF_CORE_READ(pid, child_reaper, group_leader, start_time));
}
