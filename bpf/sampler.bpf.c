/*
 * The BPF programs. on_sample selects, identifies, unwinds and counts, and on_switch does the same
 * for time off the CPU. The others tell userspace what it could not learn in time by itself.
 */
#include "queue.bpf.h"
#include "waits.bpf.h"

/* How a perf_event program's context begins. */
struct sample_context {
	struct sample_regs regs;
	__u64 period;
};

static __always_inline bool select_sample(struct sample *s, struct sample_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (task->pid)
		return !is_turned_down(s, task) && describe_current(s);
	if (!config.idle || !on_interrupt_stack(task, context->regs.sp))
		return false;
	s->head.identity = (struct identity){ .id = IDENTITY_IDLE };
	s->head.key.pid = 0;
	name_task(s, task);
	return true;
}

/* 0 for an event that is not picked. */
static __always_inline __u64 weigh_sample(struct sample *s, struct sample_context *context)
{
	if (config.measure == MEASURE_COUNTER)
		return context->period;
	if (config.measure != MEASURE_EVENTS)
		return 1;

	__u32 odds = pace_odds(&s->pace, now_us(), config.pace);

	return pace_pick(&s->pace, odds) ? odds : 0;
}

SEC("perf_event")
int on_sample(struct sample_context *context)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;
	if (config.queues)
		count_run_queue(bpf_get_current_task_btf());
	if (!select_sample(s, context) || !(s->head.weight = weigh_sample(s, context)))
		return 0;
	advance_sequence(s);

	struct tally *tally = take(s);

	if (tally) {
		begin_stack(s);
		if (!regs_are_of_user(&context->regs))
			walk_kernel(s, context);

		enum sent outcome = walk_and_send(s, context);

		if (outcome != SENT_UNFINISHED)
			settle(s, tally, outcome ? add_count(SCRATCH_CURRENT) : LOSS_RING_FULL);
	}
	advance_sequence(s);
	return 0;
}

/* The arguments are whether it is a preemption, the task that leaves, and the one that comes. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	struct sample *s = current_sample();
	__u64 now = now_us();

	if (!s)
		return 0;
	switch_out(s, context, (__u8)context[0], now);
	switch_in(s, (void *)context[2], now);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *context)
{
	__u64 key = context[0];
	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	if (wait && wait->since && !wait->woken)
		become_runnable(wait, (void *)context[0], now_us());
	return 0;
}

/* Interrupts are off here, so no switch can use the sample meanwhile. */
SEC("tp_btf/sched_wakeup_new")
int on_new_task(__u64 *context)
{
	struct sample *s = current_sample();
	struct task_struct *task = (void *)context[0];
	struct wait *wait = s && !(task->flags & PF_KTHREAD) ? add_wait(s, address_of(task)) : NULL;

	if (wait) {
		begin_wait(wait, task, true, now_us());
		wait->odds = ODDS_OF_A_NEW_TASK;
	}
	return 0;
}

SEC("iter/task")
int sweep_waits(struct bpf_iter__task *context)
{
	struct sample *s = array_at(&samples, SCRATCH_SWEEP);
	struct task_struct *task = context->task;

	if (s && task)
		sweep(s, context->meta->seq, task);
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

	if (!identify_current(&record.identity, &record.pid))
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
	knows_run_queues = has_run_queues();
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
