/* Says who a task is, and whether the user selected it. */
#pragma once

#include "maps.bpf.h"

static __always_inline bool is_wanted(enum wanted_kind kind, __u32 slot, __u64 value)
{
	struct wanted key = { kind, slot, value };

	return bpf_map_lookup_elem(&wanted, &key);
}

static __always_inline bool slot_in_use(int slot)
{
	return slot ? config.hierarchy_ids[slot] : config.has_v2;
}

/* A task's id as ctrprof sees it, or 0. */
__noinline int visible_pid(__u64 address)
{
	struct task_struct *task = (void *)address;

	if (!config.pid_ns)
		return BPF_CORE_READ(task, pid);

	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 levels = BPF_CORE_READ(pid, level);

	for (__u32 level = 1; level <= levels && level <= MAX_PID_NS_LEVEL; level++) {
		struct upid *upid = pid_at_level(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_ns)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* Global functions are verified once, not at each call. They take kernel pointers as numbers. */
__noinline int has_wanted_ancestor(__u64 address, __u32 slot)
{
	struct cgroup *cgroup = (void *)address;

	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		if (is_wanted(WANTED_CGROUP, slot, BPF_CORE_READ(cgroup, kn, id)))
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* A place is judged by ancestry once. Userspace may then overrule that by its name. */
static __always_inline bool place_is_selected(struct css_set *cset, __u64 place)
{
	__u32 *known = bpf_map_lookup_elem(&verdicts, &place);
	__u32 verdict = VERDICT_SKIP;

	if (known)
		return *known == VERDICT_SAMPLE;
	if (!config.by_cgroup)
		return true;
#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++)
		if (slot_in_use(slot) &&
		    has_wanted_ancestor((__u64)cgroup_in_slot(cset, slot), slot))
			verdict = VERDICT_SAMPLE;
	bpf_map_update_elem(&verdicts, &place, &verdict, BPF_NOEXIST);
	return verdict == VERDICT_SAMPLE;
}

/* Fills in `who` and `pid` if the task is selected, and stops early if it is not. */
__noinline int identify(__u64 address, struct identity *who, __u32 *pid)
{
	struct task_struct *task = (void *)address;
	struct css_set *cset = BPF_CORE_READ(task, cgroups);
	bool in_wanted_ns = !config.by_ns;
	__u64 id = 0;

	if (!who || !pid)
		return false;
#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++) {
		struct cgroup *cgroup = slot_in_use(slot) ? cgroup_in_slot(cset, slot) : NULL;

		who->cgroups[slot] = cgroup ? BPF_CORE_READ(cgroup, kn, id) : 0;
		id = id_mix(id, who->cgroups[slot]);
	}
	who->place = id;
	if (!place_is_selected(cset, id))
		return false;

	*pid = visible_pid((__u64)BPF_CORE_READ(task, group_leader));
	if (config.by_pid && !is_wanted(WANTED_PID, 0, *pid))
		return false;

	read_namespaces(task, who);
#pragma unroll
	for (int slot = 0; slot < NS_SLOTS; slot++) {
		id = id_mix(id_mix(id, who->ns_inode[slot]), who->ns_birth[slot]);
		if (config.by_ns && is_wanted(WANTED_NS, slot, who->ns_inode[slot]))
			in_wanted_ns = true;
	}
	who->id = id;
	return in_wanted_ns;
}

/* Bytes after the NUL are left over from older names on some kernels, and would split keys. */
static __always_inline void read_comm(char *comm, struct task_struct *task)
{
	__builtin_memset(comm, 0, COMM_SIZE);
	bpf_core_read_str(comm, COMM_SIZE, &task->comm);
}

static __always_inline void name_task(struct sample *s, struct task_struct *task)
{
	s->head.key.identity = s->head.identity.id;
	read_comm(s->head.key.process, BPF_CORE_READ(task, group_leader));
	if (config.threads)
		read_comm(s->head.key.thread, task);
}

/* If the task is selected, fills in all of the sample's key but its stack. */
__noinline int describe(__u64 task, struct sample *s)
{
	if (!s || !identify(task, &s->head.identity, &s->head.key.pid))
		return false;
	name_task(s, (void *)task);
	return true;
}
