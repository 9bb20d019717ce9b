/* Registers on x86-64. Part of compat/kernel.h. */
#pragma once

#define USER32_CS 0x23

/* A field of a task. */
#define THREAD_POINTER thread.fsbase

/* Where a task's registers are saved, in the kernels that have no helper for it. */
#define USER_REGS_IN_STACK (16384 - sizeof(struct sample_regs))

/* The layout is ABI. A perf event gives these, and a task's kernel stack begins with them. */
struct sample_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

static __always_inline bool regs_are_of_user(const struct sample_regs *regs)
{
	return regs->cs & 3;
}

/* The system call that a task is in, or a negative number. */
static __always_inline __s64 regs_system_call(const struct sample_regs *saved)
{
	return (__s64)kernel_word(&saved->orig_ax);
}

/* Returns whether only the leaf can be taken. */
static __always_inline bool read_regs(const struct sample_regs *saved, struct unwind_state *state)
{
	struct sample_regs r;

	bpf_probe_read_kernel(&r, sizeof(r), saved);
	*state = (struct unwind_state){
		.pc = r.ip,
		.regs = { r.ax, r.dx, r.cx, r.bx, r.si, r.di, r.bp, r.sp, r.r8, r.r9, r.r10, r.r11,
			  r.r12, r.r13, r.r14, r.r15 },
		.known = (1U << REGS) - 1,
		.after_call = (__s64)r.orig_ax >= 0,
		.interrupted = 1,
	};
	if ((__u16)r.cs == USER32_CS) {
		state->narrow = 4;
		state->regs[REG_SI_32] = r.si;
		state->regs[REG_DI_32] = r.di;
	}
	return false;
}
