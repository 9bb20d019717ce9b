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

__noinline int judge_place(__u64 address, __u64 place)
{
	struct css_set *cset = BPF_CORE_READ((struct task_struct *)address, cgroups);
	__u32 verdict = VERDICT_SKIP;
	__u64 key = place;

#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++)
		if (slot_in_use(slot) &&
		    has_wanted_ancestor((__u64)cgroup_in_slot(false, cset, slot), slot))
			verdict = VERDICT_SAMPLE;
	bpf_map_update_elem(&verdicts, &key, &verdict, BPF_NOEXIST);
	return (int)verdict;
}

/* Also fills in `cgroups`, unless that is NULL. */
static __always_inline __u64 place_of(bool typed, struct task_struct *task, __u64 *cgroups)
{
	struct css_set *cset = field_of(typed, task, cgroups);
	__u64 place = 0;

#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++) {
		__u64 id = 0;

		if (slot_in_use(slot)) {
			struct cgroup *cgroup = cgroup_in_slot(typed, cset, slot);
			struct kernfs_node *node = field_of(typed, cgroup, kn);

			id = field_of(typed, node, id);
			place = id_mix(place, id);
		}
		if (cgroups)
			cgroups[slot] = id;
	}
	return place;
}

/* A place is judged by ancestry once. Userspace may then overrule that by its name. */
static __always_inline bool place_is_selected(__u64 task, __u64 place)
{
	__u32 *known = bpf_map_lookup_elem(&verdicts, &place);

	if (known)
		return *known == VERDICT_SAMPLE;
	return !config.by_cgroup || judge_place(task, place) == VERDICT_SAMPLE;
}

static __always_inline bool identify_task(bool typed, struct task_struct *task, __u64 address,
					  struct identity *who, __u32 *pid)
{
	bool in_wanted_ns = !config.by_ns;
	__u64 id = who->place = place_of(typed, task, who->cgroups);

	if (!place_is_selected(address, id))
		return false;

	*pid = config.pid_ns ? visible_pid((__u64)BPF_CORE_READ(task, group_leader))
			     : field_of(typed, task, tgid);
	if (config.by_pid && !is_wanted(WANTED_PID, 0, *pid))
		return false;

	read_namespaces(typed, task, who);
#pragma unroll
	for (int slot = 0; slot < NS_SLOTS; slot++) {
		id = id_mix(id_mix(id, who->ns_inode[slot]), who->ns_birth[slot]);
		if (config.by_ns && is_wanted(WANTED_NS, slot, who->ns_inode[slot]))
			in_wanted_ns = true;
	}
	who->id = id;
	return in_wanted_ns;
}

/* These two fill in `who` and `pid` if the task is selected, and stop early if it is not. */
__noinline int identify(__u64 task, struct identity *who, __u32 *pid)
{
	return who && pid && identify_task(false, (void *)task, task, who, pid);
}

__noinline int identify_current(struct identity *who, __u32 *pid)
{
	return who && pid &&
	       identify_task(true, bpf_get_current_task_btf(), bpf_get_current_task(), who, pid);
}

/* All that an unselected task costs, if this CPU has just turned its place down. */
static __always_inline bool is_turned_down(struct sample *s, struct task_struct *task)
{
	__u64 place = place_of(true, task, NULL), tag = place + phase.word;

	if (s->turned_down == tag)
		return true;
	if (place_is_selected(bpf_get_current_task(), place))
		return false;
	s->turned_down = tag;
	return true;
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
	read_comm(s->head.key.process, task->group_leader);
	if (config.threads)
		read_comm(s->head.key.thread, task);
}

/* If the task is selected, these fill in all of the sample's key but its stack. */
static __always_inline bool describe(struct sample *s, struct task_struct *task)
{
	if (!identify(address_of(task), &s->head.identity, &s->head.key.pid))
		return false;
	name_task(s, task);
	return true;
}

static __always_inline bool describe_current(struct sample *s)
{
	if (!identify_current(&s->head.identity, &s->head.key.pid))
		return false;
	name_task(s, bpf_get_current_task_btf());
	return true;
}
