/* Accessors that hide every difference between kernels. */
#pragma once

#include <linux/bpf.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/abi/records.h"

static __always_inline __u64 kernel_word(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

#if TARGET_IS_ARM64
#include "bpf/compat/arm64/regs.h"
#else
#include "bpf/compat/x86/regs.h"
#endif

/* Calls callback(index, context) up to `count` times, until it returns nonzero. */
#define repeat(count, callback, context) bpf_loop(count, callback, context, 0)

static __always_inline struct task_struct *current_task(void)
{
	return bpf_get_current_task_btf();
}

/* The registers that a task last entered the kernel with. */
static __always_inline struct sample_regs *task_user_regs(struct task_struct *task)
{
	return (void *)bpf_task_pt_regs(task);
}

/* 0 while it can run. */
static __always_inline __u32 task_state(struct task_struct *task)
{
	return task->__state;
}

/* The verifier lets no typed pointer be hashed or passed as a number, but it lets one be copied. */
static __always_inline __u64 address_of(const void *pointer)
{
	return kernel_word(&pointer);
}

/*
 * A pointer that the kernel has typed can be followed by plain loads, which cost a tenth of a
 * helper's call, and give 0 through NULL. `is_typed` must be a constant.
 */
#define field_of(is_typed, pointer, field)                                                         \
	((is_typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

#define NS_PER_SEC 1000000000ULL
#define to_nanoseconds(seconds, rest) ((seconds)*NS_PER_SEC + (rest))

static __always_inline __u64 inode_mtime(struct inode *inode)
{
	struct inode___6_1 *oldest = (void *)inode;
	struct inode___6_7 *older = (void *)inode;

	if (bpf_core_field_exists(oldest->i_mtime))
		return to_nanoseconds(BPF_CORE_READ(oldest, i_mtime.tv_sec),
				      BPF_CORE_READ(oldest, i_mtime.tv_nsec));
	if (bpf_core_field_exists(older->__i_mtime))
		return to_nanoseconds(BPF_CORE_READ(older, __i_mtime.tv_sec),
				      BPF_CORE_READ(older, __i_mtime.tv_nsec));
	return to_nanoseconds(BPF_CORE_READ(inode, i_mtime_sec),
			      BPF_CORE_READ(inode, i_mtime_nsec));
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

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
	read_namespace(typed, context, NS_NET, net, field_of(typed, net, net_cookie));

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

/* Kernel threads and io workers have none. Exiting and exec'ing tasks are losing theirs. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER | PF_EXITING))
		return false;
	/* NOLINTNEXTLINE(*uninitialized*): libbpf's macro has a case for each size there is */
	return task->mm && !BPF_CORE_READ_BITFIELD(task, in_execve);
}

/* Interrupt handlers and the softirqs after them run on a stack of their own. */
static __always_inline bool on_interrupt_stack(struct task_struct *task, __u64 sp)
{
	__u64 top = (__u64)task_user_regs(task);

	return sp < (__u64)BPF_CORE_READ(task, stack) || sp > top;
}

/* The field's size differs, and a kernel for one CPU has none. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->on_cpu))
		return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	return address_of(task) == bpf_get_current_task();
}

/* Without group scheduling, a task does not point to its queue. */
static __always_inline bool has_run_queues(void)
{
	return bpf_core_field_exists(struct sched_entity, cfs_rq);
}

static __always_inline bool is_throttled(struct cfs_rq *queue)
{
	return bpf_core_field_exists(queue->throttle_count) && BPF_CORE_READ(queue, throttle_count);
}

/* For a task on a run queue. From 6.12, one that sleeps may stay there for a while. */
static __always_inline bool waits_for_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->se.sched_delayed) && BPF_CORE_READ(task, se.sched_delayed))
		return false;
	return !is_throttled(BPF_CORE_READ(task, se.cfs_rq));
}

/* The clock of time_throttled(), as of the queue's last update. */
static __always_inline __u64 throttle_clock(struct cfs_rq *queue)
{
	if (!bpf_core_field_exists(queue->throttle_count))
		return 0;

	struct rq *rq = BPF_CORE_READ(queue, rq);

	if (bpf_core_field_exists(queue->throttled_clock_self))
		return BPF_CORE_READ(rq, clock);
	return BPF_CORE_READ(rq, clock_pelt) - BPF_CORE_READ(rq, lost_idle_time);
}

/*
 * How long one cgroup's queue on one CPU has been throttled in all, by its own limit or one above.
 * Before 6.6 only the load tracker keeps that, whose clock runs slow on a busy, slowed-down CPU.
 */
static __always_inline __u64 time_throttled(struct cfs_rq *queue, __u64 clock)
{
	__u64 total = 0, since = 0;

	if (bpf_core_field_exists(queue->throttled_clock_self)) {
		total = BPF_CORE_READ(queue, throttled_clock_self_time);
		since = BPF_CORE_READ(queue, throttled_clock_self);
	} else if (bpf_core_field_exists(queue->throttled_clock_pelt_time)) {
		total = BPF_CORE_READ(queue, throttled_clock_pelt_time);
		since = is_throttled(queue) ? BPF_CORE_READ(queue, throttled_clock_pelt) : 0;
	}
	return total + (since && (__s64)(clock - since) > 0 ? clock - since : 0);
}

/* Of the task's process. */
static __always_inline void read_birth(struct task_struct *task, struct birth *birth)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct upid *own = pid_at_level(pid, BPF_CORE_READ(pid, level));

	birth->time = BPF_CORE_READ(leader, start_boottime);
	birth->own_pid = BPF_CORE_READ(own, nr);
}

/* Changes whenever the address space's mappings do. Before 6.4 nothing does, and this gives 0. */
static __always_inline __u64 mappings_version(struct mm_struct *mm)
{
	struct mm_struct___6_4 *older = (void *)mm;

	if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
		return 1ULL << 32 | mm->mm_lock_seq.sequence;
	return bpf_core_field_exists(older->mm_lock_seq) ? 1ULL << 32 | (__u32)older->mm_lock_seq
							 : 0;
}
