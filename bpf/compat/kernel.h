/* Reading the kernel's memory. The other files here hide each difference between kernels. */
#pragma once

#include <linux/bpf.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/abi/records.h"
#include "bpf/compat/loop.h"

static __always_inline __u64 kernel_word(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

#if TARGET_IS_ARM64
#include "bpf/compat/arm64/regs.h"
#else
#include "bpf/compat/x86/regs.h"
#endif

/* The verifier lets no typed pointer be hashed or passed as a number, but it lets one be copied. */
static __always_inline __u64 address_of(const void *pointer)
{
	return kernel_word(&pointer);
}

/*
 * A pointer that the kernel has typed can be followed by plain loads, which cost a tenth of a
 * helper's call, and give 0 through NULL. The verifier must know `is_typed`.
 */
#define field_of(is_typed, pointer, field)                                                         \
	((is_typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

#define NS_PER_SEC 1000000000ULL
