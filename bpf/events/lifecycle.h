/* The programs that report execs, cgroups and CPUs, which userspace could not learn of in time. */
#pragma once

#include "bpf/events/select.h"
#include "bpf/unwind/mapping.h"
#include "bpf/unwind/ring.h"

/*
 * A container may live 20 ms. This wakes userspace to open its root and program, and to read
 * its name, before its first sample. A loop of one program wakes it once a generation.
 */
SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
	struct task_struct *task = current_task();
	struct exec_record record = { .type = RECORD_EXEC };

	/* A sample may interrupt this program, so it must leave the scratch space alone. */
	if (!identify_task(false, task, bpf_get_current_task(), &record.context, &record.pid,
			   false))
		return 0;

	__u64 program = file_id(BPF_CORE_READ(task, mm, exe_file));
	__u64 mark = id_mix(id_mix(record.context.id, program), phase.word);

	if (!was_sent(mark) &&
	    !bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		mark_sent(mark);
	return 0;
}

/* The kernel holds a lock around the cgroup tracepoints, so one of each of these is enough. */
DEFINE_MAP(cgroup_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cgroup_record, 1, 0);
__u64 path_hash, path_position;

__noinline int hash_path_byte(void)
{
	struct cgroup_record *record = array_at(&cgroup_scratch, 0);
	__u8 byte = record ? record->path[path_position++ & (MAX_CGROUP_PATH - 1)] : 0;

	if (byte)
		path_hash = id_mix(path_hash, byte);
	return byte;
}

DEFINE_LOOP(hash_path_byte)

/* A selected path may be made later, or again. It is selected before any task can enter it. */
static __always_inline void select_by_path(const struct cgroup_record *record)
{
	struct wanted key = { WANTED_CGROUP, record->slot, record->id };
	__u32 value = 0;

	path_hash = path_position = 0;
	repeat(MAX_CGROUP_PATH, hash_path_byte);
	if (is_wanted(WANTED_CGROUP_PATH, 0, path_hash))
		bpf_map_update_elem(&wanted, &key, &value, BPF_ANY);
}

static __always_inline int report_cgroup(struct bpf_raw_tracepoint_args *context, __u32 type)
{
	struct cgroup *cgroup = (void *)context->args[0];
	struct cgroup_record *record = array_at(&cgroup_scratch, 0);
	__u32 hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);

	if (!record)
		return 0;
	record->type = type;
	record->id = BPF_CORE_READ(cgroup, kn, id);
	record->time = bpf_ktime_get_ns();
	record->slot = HIERARCHY_SLOTS;
#pragma unroll
	for (int slot = 0; slot < HIERARCHY_SLOTS; slot++)
		if (slot_in_use(slot) && config.hierarchy_ids[slot] == hierarchy)
			record->slot = slot;

	__u64 size =
		bpf_probe_read_kernel_str(record->path, MAX_CGROUP_PATH, (void *)context->args[1]);

	if (record->slot == HIERARCHY_SLOTS || !size || size > MAX_CGROUP_PATH)
		return 0;
	bpf_ringbuf_output(&ring, record, offsetof(struct cgroup_record, path) + size,
			   lazy_wakeup());
	if (type == RECORD_MKDIR && config.by_cgroup)
		select_by_path(record);
	return 0;
}

SEC("raw_tp/cgroup_mkdir")
int on_mkdir(struct bpf_raw_tracepoint_args *context)
{
	return report_cgroup(context, RECORD_MKDIR);
}

SEC("raw_tp/cgroup_rmdir")
int on_rmdir(struct bpf_raw_tracepoint_args *context)
{
	return report_cgroup(context, RECORD_RMDIR);
}

/*
 * A CPU's perf events end for good when it goes offline, so userspace must open new ones. This runs
 * after each step of a CPU's way up or down. The arguments are the CPU, its state and the step.
 */
SEC("raw_tp/cpuhp_exit")
int on_hotplug(struct bpf_raw_tracepoint_args *context)
{
	struct cpu_state *cpu = array_at(&cpus, context->args[0]);
	__u32 record = RECORD_HOTPLUG;

	if (!cpu || context->args[2] != bpf_core_enum_value(enum cpuhp_state, CPUHP_AP_PERF_ONLINE))
		return 0;
	if (!cpu->hotplug_time)
		cpu->hotplug_time = bpf_ktime_get_ns();
	bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	return 0;
}
