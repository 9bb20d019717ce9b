/* Accessors that hide every difference between kernels. */
#pragma once

#include <linux/bpf.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "shared.h"

static __always_inline __u64 kernel_word(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

static __always_inline __u64 inode_mtime(struct inode *inode)
{
	struct inode___6_1 *oldest = (void *)inode;
	struct inode___6_7 *older = (void *)inode;

	if (bpf_core_field_exists(oldest->i_mtime))
		return id_mix(BPF_CORE_READ(oldest, i_mtime.tv_sec),
			      BPF_CORE_READ(oldest, i_mtime.tv_nsec));
	if (bpf_core_field_exists(older->__i_mtime))
		return id_mix(BPF_CORE_READ(older, __i_mtime.tv_sec),
			      BPF_CORE_READ(older, __i_mtime.tv_nsec));
	return id_mix(BPF_CORE_READ(inode, i_mtime_sec), BPF_CORE_READ(inode, i_mtime_nsec));
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* A kernel may be built without the controller. */
#define v1_cgroup_of(cset, controller)                                                             \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, controller)                             \
		 ? v1_cgroup(cset, bpf_core_enum_value(enum cgroup_subsys_id, controller))         \
		 : NULL)

static __always_inline struct cgroup *v1_cgroup(struct css_set *cset, __u64 controller)
{
	void *subsys = (void *)cset + bpf_core_field_offset(cset->subsys);
	struct cgroup_subsys_state *css = (void *)kernel_word(subsys + 8 * controller);

	return BPF_CORE_READ(css, cgroup);
}

/* `slot` must be a constant. */
static __always_inline struct cgroup *cgroup_in_slot(struct css_set *cset, int slot)
{
	switch (slot) {
	case 0:
		return BPF_CORE_READ(cset, dfl_cgrp);
	case 1:
		return v1_cgroup_of(cset, cpu_cgrp_id);
	case 2:
		return v1_cgroup_of(cset, cpuacct_cgrp_id);
	case 3:
		return v1_cgroup_of(cset, memory_cgrp_id);
	case 4:
		return v1_cgroup_of(cset, pids_cgrp_id);
	default:
		return v1_cgroup_of(cset, cpuset_cgrp_id);
	}
}

/*
 * A namespace's inode number is reused as soon as it dies. From 6.18 each has an id that is not;
 * before that, `older_birth` is whatever else tells two lifetimes apart.
 */
#define read_namespace(who, slot, namespace, older_birth)                                          \
	do {                                                                                       \
		(who)->ns_inode[slot] = (namespace)->ns.inum;                                      \
		(who)->ns_birth[slot] = bpf_core_field_exists((namespace)->ns.ns_id)               \
						? (namespace)->ns.ns_id                            \
						: (__u64)(older_birth);                            \
	} while (0)

/* Loads through a NULL pointer from BTF give 0, which is right for an exiting task. */
static __always_inline void read_namespaces(struct task_struct *task, struct identity *who)
{
	struct nsproxy *proxy = task->nsproxy;
	struct cgroup_namespace *cgroup = proxy->cgroup_ns;
	struct ipc_namespace *ipc = proxy->ipc_ns;
	struct mnt_namespace *mnt = proxy->mnt_ns;
	struct net *net = proxy->net_ns;
	struct user_namespace *user = task->real_cred->user_ns;
	struct uts_namespace *uts = proxy->uts_ns;
	struct upid *upid = pid_at_level(BPF_CORE_READ(task, thread_pid), task->thread_pid->level);
	struct pid_namespace *pid = BPF_CORE_READ(upid, ns);

	read_namespace(who, NS_CGROUP, cgroup, cgroup->root_cset);
	read_namespace(who, NS_IPC, ipc,
		       bpf_core_field_exists(ipc->mq_mnt) ? ipc->mq_mnt->mnt_root->d_inode->i_ino
							  : 0);
	read_namespace(who, NS_MNT, mnt, mnt->seq);
	read_namespace(who, NS_NET, net, net->net_cookie);
	read_namespace(who, NS_USER, user, user);
	read_namespace(who, NS_UTS, uts, uts);
	if (bpf_core_field_exists(proxy->time_ns->ns))
		read_namespace(who, NS_TIME, proxy->time_ns, proxy->time_ns);

	who->ns_inode[NS_PID] = BPF_CORE_READ(pid, ns.inum);
	if (bpf_core_field_exists(pid->ns.ns_id))
		who->ns_birth[NS_PID] = BPF_CORE_READ(pid, ns.ns_id);
	else
		who->ns_birth[NS_PID] = BPF_CORE_READ(pid, child_reaper, group_leader, start_time);
}

/* Kernel threads and io workers have none. Exiting and exec'ing tasks are losing theirs. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER | PF_EXITING)) &&
	       BPF_CORE_READ(task, mm) && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Interrupt handlers and the softirqs after them run on a stack of their own. */
static __always_inline bool on_interrupt_stack(struct task_struct *task, __u64 sp)
{
	__u64 top = bpf_task_pt_regs(task);

	return sp < (__u64)BPF_CORE_READ(task, stack) || sp > top;
}
