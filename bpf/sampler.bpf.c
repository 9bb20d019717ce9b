/*
 * The BPF programs. on_sample selects, identifies, unwinds and counts; the others tell userspace
 * what it could not learn in time by itself.
 */
#include "first_sight.bpf.h"

/* The kernel offers the helpers used here only to programs with a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* How a perf_event program's context begins. */
struct sample_context {
	struct pt_regs regs;
};

static __always_inline struct tally *tally_for(struct sample *s, bool odd)
{
	s->new_tally.identity = s->head.identity;
	if (odd)
		return lookup_or_add(&tallies_odd, &s->head.identity.id, &s->new_tally);
	return lookup_or_add(&tallies_even, &s->head.identity.id, &s->new_tally);
}

/* Bytes after the NUL are left over from older names on some kernels, and would split keys. */
static __always_inline void read_comm(char *comm, struct task_struct *task)
{
	__builtin_memset(comm, 0, COMM_SIZE);
	bpf_core_read_str(comm, COMM_SIZE, &task->comm);
}

/* Returns REPORTED or an enum loss. */
__noinline int finish_sample(struct sample *s, __u32 generation)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!s)
		return LOSS_COUNTS_FULL;

	struct stack_record *stack = &s->head.stack;
	struct vma *vma = &s->head.vma;

	s->head.key.identity = s->head.identity.id;
	read_comm(s->head.key.process, task->group_leader);
	if (config.threads)
		read_comm(s->head.key.thread, task);
	if (!has_user_stack(task))
		return count_stack(generation);

	bool leaf_only = walk_user(s, task);

	if (stack->status == WALK_NO_TABLE) {
		if (send_unfinished(s, generation, leaf_only))
			return REPORTED;
		add_frame(s, vma->file, unwind_position(&s->head.state) - vma->start + vma->offset);
		stack->status = CUT_SIGHT_BUDGET;
	}
	if (leaf_only)
		stack->status = CUT_32_BIT;
	return count_stack(generation);
}

static __always_inline bool select_sample(struct sample *s, struct sample_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (task->pid)
		return identify(&s->head.identity, &s->head.key.pid);
	if (!config.idle || !on_interrupt_stack(task, context->regs.sp))
		return false;
	s->head.identity = (struct identity){ .id = IDENTITY_IDLE };
	s->head.key.pid = 0;
	return true;
}

SEC("perf_event")
int on_sample(struct sample_context *context)
{
	struct sample *s = array_at(&samples, 0);

	if (!s || !select_sample(s, context))
		return 0;

	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (!cpu)
		return 0;

	/* A full barrier: userspace changes `phase`, then waits while this is odd. */
	__sync_fetch_and_add(&cpu->sequence, 1);

	union phase now = { .word = phase.word };
	struct tally *tally = tally_for(s, now.page);

	if (tally) {
		__sync_fetch_and_add(&tally->taken, 1);
		s->head.stack = (struct stack_record){
			.type = RECORD_STACK,
			.epoch = now.epoch,
			.status = WALK_WHOLE,
		};
		if (!(context->regs.cs & 3))
			walk_kernel(s, context);

		__u32 outcome = finish_sample(s, now.generation);

		if (outcome == LOSS_COUNTS_FULL)
			__sync_fetch_and_add(&tally->lost[LOSS_COUNTS_FULL], 1);
		else if (outcome == LOSS_RING_FULL)
			__sync_fetch_and_add(&tally->lost[LOSS_RING_FULL], 1);
	} else {
		cpu->untallied++;
	}
	__sync_fetch_and_add(&cpu->sequence, 1);
	return 0;
}

/*
 * A container may live 20 ms. This wakes userspace to take hold of its root and program, and to
 * read its name, before its first sample. A loop of one program wakes it once a generation.
 */
SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct exec_record record = { .type = RECORD_EXEC };

	if (!identify(&record.identity, &record.pid))
		return 0;

	__u64 program = file_id(BPF_CORE_READ(task, mm, exe_file));
	__u64 mark = id_mix(id_mix(record.identity.id, program), phase.word);

	if (!was_sent(mark) &&
	    !bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		mark_sent(mark);
	return 0;
}

static long hash_path_byte(__u32 index, __u64 *hash)
{
	struct cgroup_record *record = array_at(&cgroup_scratch, 0);

	if (record)
		*hash = id_mix(*hash, (__u8)record->path[index & (MAX_CGROUP_PATH - 1)]);
	return 0;
}

/* A selected path may be made later, or again. It is selected before any task can enter it. */
static __always_inline void select_by_path(const struct cgroup_record *record, __u32 length)
{
	struct wanted key = { WANTED_CGROUP, record->slot, record->id };
	__u64 hash = 0;
	__u32 value = 0;

	bpf_loop(length, hash_path_byte, &hash, 0);
	if (is_wanted(WANTED_CGROUP_PATH, 0, hash))
		bpf_map_update_elem(&wanted, &key, &value, BPF_ANY);
}

/* The kernel holds a lock around these tracepoints, so one scratch record is enough. */
static __always_inline int report_cgroup(struct bpf_raw_tracepoint_args *context, __u32 type)
{
	struct cgroup *cgroup = (void *)context->args[0];
	struct cgroup_record *record = array_at(&cgroup_scratch, 0);
	__u32 hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);

	if (!record)
		return 0;
	record->type = type;
	record->id = BPF_CORE_READ(cgroup, kn, id);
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
		select_by_path(record, size - 1);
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
 * Run by userspace with the address and descriptor of a file that it has mapped. On overlayfs,
 * stat(), /proc and MMAP2 each see another inode, so only this code can say what id a file gets.
 */
SEC("raw_tp")
int probe_file(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct vm_area_struct *vma = find_vma(BPF_CORE_READ(task, mm), context->args[0]);
	struct file *mapped = BPF_CORE_READ(vma, vm_file);
	struct file *opened =
		(void *)kernel_word(BPF_CORE_READ(task, files, fdt, fd) + context->args[1]);

	file_probe.file = mapped ? file_id(mapped) : 0;
	read_inode_key(BPF_CORE_READ(mapped, f_inode), &file_probe.mapped);
	read_inode_key(BPF_CORE_READ(opened, f_inode), &file_probe.opened);
	file_probe.time = bpf_ktime_get_ns();
	return 0;
}

/* Run by userspace with a kernel address. */
SEC("raw_tp")
int name_address(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%ps";
	__u64 address = context->args[0];

	return bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address)) <
	       0;
}
