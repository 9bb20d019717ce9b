/* A task's own fields. */
#pragma once

#include "bpf/compat/features.h"

/* Typed where the kernel can do that. Read through it with follow(). */
static __always_inline struct task_struct *current_task(void)
{
	if (kernel_has(FEATURE_TYPED_TASK))
		return bpf_get_current_task_btf();
	return (void *)bpf_get_current_task();
}

/* For current_task(), a tracepoint's or an iterator's task, and the pointers that those lead to. */
#define follow(pointer, field) field_of(kernel_has(FEATURE_TYPED_TASK), pointer, field)

/* The registers that a task last entered the kernel with. Userspace tests the substitute. */
static __always_inline struct sample_regs *task_user_regs(struct task_struct *task)
{
	if (kernel_has(FEATURE_TASK_REGS))
		return (void *)bpf_task_pt_regs(task);
	return BPF_CORE_READ(task, stack) + USER_REGS_IN_STACK;
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
	return follow(task, THREAD_POINTER);
}

/* 0 while it can run. */
static __always_inline __u32 task_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return follow(task, __state);
	return follow((struct task_struct___5_10 *)task, state);
}

/* Kernel threads and io workers have none. Exiting and exec'ing tasks are losing theirs. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	if (follow(task, flags) & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER | PF_EXITING) ||
	    !follow(task, mm))
		return false;
	if (!kernel_has(FEATURE_TYPED_TASK))
		return !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
	/* NOLINTNEXTLINE(*uninitialized*): libbpf's macro has a case for each size there is */
	return !BPF_CORE_READ_BITFIELD(task, in_execve);
}

static __always_inline bool is_in_io_wait(struct task_struct *task)
{
	if (!kernel_has(FEATURE_TYPED_TASK))
		return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
	/* NOLINTNEXTLINE(*uninitialized*): as above */
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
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

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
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
