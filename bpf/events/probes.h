/* The programs that userspace runs on demand. They are attached to nothing. */
#pragma once

#include "bpf/abi/probe.h"
#include "bpf/compat/sched.h"
#include "bpf/events/select.h"
#include "bpf/unwind/mapping.h"

#define MAX_CHILDREN 4096

struct file_probe file_probe;
__u64 kernel_address;
char kernel_name[KERNEL_NAME_SIZE];

/* A walk through the caller's children. */
__u64 child_head, child_node, child_pid;

static __always_inline __u64 child_at_node(void)
{
	return child_node - bpf_core_field_offset(struct task_struct, sibling);
}

__noinline int visit_child(void)
{
	child_node = kernel_word((void *)child_node);
	return child_node != child_head && (__u64)visible_pid(child_at_node()) != child_pid;
}

DEFINE_LOOP(visit_child)

/* The caller's child with that pid, or NULL; or the caller itself for 0. */
static __always_inline struct task_struct *find_child(__u64 pid)
{
	__u64 self = bpf_get_current_task();

	if (!pid)
		return (void *)self;
	child_head = child_node = self + bpf_core_field_offset(struct task_struct, children);
	child_pid = pid;
	repeat(MAX_CHILDREN, visit_child);
	if (child_node == child_head || (__u64)visible_pid(child_at_node()) != pid)
		return NULL;
	return (void *)child_at_node();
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
	file_probe.system_call = regs_system_call(task_user_regs(current_task()));
	file_probe.time = bpf_ktime_get_ns();
	return 0;
}

/* Writes the name of kernel_address to kernel_name. */
SEC("raw_tp")
int name_address(void *context)
{
	static const char format[] = "%ps";

	return bpf_snprintf(kernel_name, sizeof(kernel_name), format, &kernel_address,
			    sizeof(kernel_address)) < 0;
}

/*
 * Without FEATURE_SNPRINTF, only an iterator can print a name. This one runs over a map with one
 * element. %pB is meant for return addresses, so it looks up the byte before.
 */
SEC("iter/bpf_map_elem")
int print_address(struct bpf_iter__bpf_map_elem *context)
{
	static const char format[] = "%pB";
	__u64 next = kernel_address + 1;

	if (context->key)
		bpf_seq_printf(context->meta->seq, format, sizeof(format), &next, sizeof(next));
	return 0;
}
