/* The programs that userspace runs on demand. They are attached to nothing. */
#pragma once

#include "bpf/abi/probe.h"
#include "bpf/events/select.h"
#include "bpf/unwind/mapping.h"

#define MAX_CHILDREN 4096

struct file_probe file_probe;
char kernel_name[KERNEL_NAME_SIZE];

struct child_search {
	void *head, *node;
	__u64 pid, found;
};

static long visit_child(__u32 index, struct child_search *search)
{
	search->node = (void *)kernel_word(search->node);

	__u64 task = (__u64)search->node - bpf_core_field_offset(struct task_struct, sibling);

	if (search->node == search->head)
		return 1;
	if ((__u64)visible_pid(task) == search->pid)
		search->found = task;
	return search->found != 0;
}

/* The caller's child with that pid, or the caller itself for 0. */
static __always_inline struct task_struct *find_child(__u64 pid)
{
	void *self = (void *)bpf_get_current_task();
	void *head = self + bpf_core_field_offset(struct task_struct, children);
	struct child_search search = { head, head, pid, 0 };

	if (!pid)
		return self;
	repeat(MAX_CHILDREN, visit_child, &search);
	return (void *)search.found;
}

/*
 * The arguments are the address and descriptor of a file, and the helper that has it mapped. On
 * overlayfs, stat(), /proc and MMAP2 each see another inode, so only this code can say what id a
 * file gets.
 */
SEC("raw_tp")
int probe_file(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = find_child(context->args[2]);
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

/* The argument is a kernel address. */
SEC("raw_tp")
int name_address(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%ps";
	__u64 address = context->args[0];

	return bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address)) <
	       0;
}
