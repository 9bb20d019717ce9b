/* Reads a task's cgroups and namespaces, and says whether the user selected it. */
#pragma once

#include "bpf/compat/context.h"
#include "bpf/events/maps.h"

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

/* Global functions take kernel pointers as numbers. */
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

__noinline int judge_cgroups(__u64 address, __u64 cgroup_key)
{
	struct css_set *cset = BPF_CORE_READ((struct task_struct *)address, cgroups);
	__u32 verdict = VERDICT_SKIP;
	__u64 key = cgroup_key;

#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++)
		if (slot_in_use(slot) &&
		    has_wanted_ancestor((__u64)cgroup_in_slot(false, cset, slot), slot))
			verdict = VERDICT_SAMPLE;
	bpf_map_update_elem(&verdicts, &key, &verdict, BPF_NOEXIST);
	return (int)verdict;
}

/* Also fills in `cgroups`, unless that is NULL. */
static __always_inline __u64 cgroup_key_of(bool typed, struct task_struct *task, __u64 *cgroups)
{
	struct css_set *cset = field_of(typed, task, cgroups);
	__u64 cgroup_key = 0;

#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++) {
		__u64 id = 0;

		if (slot_in_use(slot)) {
			struct cgroup *cgroup = cgroup_in_slot(typed, cset, slot);
			struct kernfs_node *node = field_of(typed, cgroup, kn);

			id = field_of(typed, node, id);
			cgroup_key = id_mix(cgroup_key, id);
		}
		if (cgroups)
			cgroups[slot] = id;
	}
	return cgroup_key;
}

__noinline __u64 cgroup_key_at(__u64 task)
{
	return cgroup_key_of(false, (void *)task, NULL);
}

/* Cgroups are judged by their ancestors once. Userspace may then reject them by name. */
static __always_inline bool cgroups_are_selected(__u64 task, __u64 cgroup_key)
{
	__u32 *known = bpf_map_lookup_elem(&verdicts, &cgroup_key);

	if (known)
		return *known == VERDICT_SAMPLE;
	return !config.by_cgroup || judge_cgroups(task, cgroup_key) == VERDICT_SAMPLE;
}

/* Returns whether the task is selected. If not, it stops early, unless it is asked about `anyone`.
 */
static __always_inline bool identify_task(bool typed, struct task_struct *task, __u64 address,
					  struct task_context *context, __u32 *pid, bool anyone)
{
	bool in_wanted_ns = !config.by_ns;
	__u64 id = context->cgroup_key = cgroup_key_of(typed, task, context->cgroups);
	bool is_selected = cgroups_are_selected(address, id);

	if (!is_selected && !anyone)
		return false;

	*pid = config.pid_ns ? visible_pid((__u64)BPF_CORE_READ(task, group_leader))
			     : field_of(typed, task, tgid);
	if (config.by_pid && !is_wanted(WANTED_PID, 0, *pid))
		is_selected = false;
	if (!is_selected && !anyone)
		return false;

	read_namespaces(typed, task, context);
	/* Some births are typed pointers, which become numbers by being read back from the map. */
	barrier();
#pragma unroll
	for (int slot = 0; slot < NS_SLOTS; slot++) {
		id = id_mix(id_mix(id, context->ns_inode[slot]), context->ns_birth[slot]);
		if (config.by_ns && is_wanted(WANTED_NS, slot, context->ns_inode[slot]))
			in_wanted_ns = true;
	}
	context->is_outside = !is_selected || !in_wanted_ns;
	context->id = id + context->is_outside;
	return !context->is_outside;
}

/* These two fill in the sample's context and pid if the task is selected. */
__noinline int identify(__u32 scratch, __u64 task)
{
	struct sample *s = sample_at(scratch);

	return s &&
	       identify_task(false, (void *)task, task, &s->head.context, &s->head.key.pid, false);
}

__noinline int identify_current(void)
{
	struct sample *s = current_sample();

	if (!kernel_has(FEATURE_TYPED_TASK))
		return identify(SCRATCH_CURRENT, bpf_get_current_task());
	return s && identify_task(true, bpf_get_current_task_btf(), bpf_get_current_task(),
				  &s->head.context, &s->head.key.pid, false);
}

/* This one does so for any task. */
__noinline int identify_anyone(__u32 scratch, __u64 task)
{
	struct sample *s = sample_at(scratch);

	return s &&
	       identify_task(false, (void *)task, task, &s->head.context, &s->head.key.pid, true);
}

static __always_inline __u64 current_cgroup_key(struct task_struct *task)
{
	return kernel_has(FEATURE_TYPED_TASK) ? cgroup_key_of(true, task, NULL)
					      : cgroup_key_at(bpf_get_current_task());
}

/* All that an unselected task costs, if this CPU has just turned its cgroups down. */
static __always_inline bool is_turned_down(struct sample *s, struct task_struct *task)
{
	__u64 cgroup_key = current_cgroup_key(task);
	__u64 tag = cgroup_key + phase.word;

	if (s->turned_down == tag)
		return true;
	if (cgroups_are_selected(bpf_get_current_task(), cgroup_key))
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

static __always_inline void name_task(struct sample *s, struct task_struct *task, __u64 address)
{
	s->head.key.context = s->head.context.id;
	read_comm(s->head.key.process, follow(task, group_leader));
	if (!config.threads)
		return;
	read_comm(s->head.key.thread, task);
	s->head.key.tid = config.pid_ns ? visible_pid(address) : follow(task, pid);
}

/* If the task is selected, these fill in all of the sample's key but its stack. */
static __always_inline bool describe(struct sample *s, __u32 scratch, struct task_struct *task)
{
	__u64 address = address_of(task);

	if (!identify(scratch, address))
		return false;
	name_task(s, task, address);
	return true;
}

static __always_inline bool describe_current(struct sample *s)
{
	if (!identify_current())
		return false;
	name_task(s, current_task(), bpf_get_current_task());
	return true;
}
