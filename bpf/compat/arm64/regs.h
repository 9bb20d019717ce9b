/* Registers on arm64. Part of compat/kernel.h. */
#pragma once

#define MODE_MASK 0xf
#define MODE_32_BIT 0x10

/* A field of a task, as of its last context switch: a thread sets it without telling the kernel. */
#define THREAD_POINTER thread.uw.tp_value

/* Where a task's registers are saved, in the kernels that have no helper for it. */
#define USER_REGS_IN_STACK (16384 - bpf_core_type_size(struct pt_regs___arm64))

/* The layout is ABI. A perf event gives these, and a task's saved registers begin with them. */
struct sample_regs {
	__u64 x[31], sp, pc, pstate;
};

struct pt_regs___arm64 {
	__s32 syscallno;
} __attribute__((preserve_access_index));

static __always_inline bool regs_are_of_user(const struct sample_regs *regs)
{
	return !(regs->pstate & MODE_MASK);
}

/* The system call that a task is in, or a negative number. */
static __always_inline __s64 regs_system_call(const struct sample_regs *saved)
{
	return BPF_CORE_READ((const struct pt_regs___arm64 *)saved, syscallno);
}

/* Returns whether only the leaf can be taken, as in a 32-bit task. */
static __always_inline bool read_regs(const struct sample_regs *saved, struct unwind_state *state)
{
	bpf_probe_read_kernel(state->regs, sizeof(state->regs), saved);
	state->pc = kernel_word(&saved->pc);
	state->known = ~0U;
	state->spilled = state->inferred = state->narrow = 0;
	state->after_call = regs_system_call(saved) >= 0;
	state->interrupted = 1;
	return kernel_word(&saved->pstate) & MODE_32_BIT;
}
