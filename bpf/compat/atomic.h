/* Atomic operations on 64-bit words. */
#pragma once

#include "bpf/compat/features.h"

/* Spelled out, because clang 20 and later would choose the form with a result, which needs 5.12. */
static __always_inline void atomic_add(volatile void *word, __u64 addend)
{
	asm volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(word), "r"(addend) : "memory");
}

/* Also a full barrier. On arm64 only the form with a result is one. */
static __always_inline void atomic_add_and_fence(__u64 *word, __u64 addend)
{
#if TARGET_IS_ARM64
	asm volatile("" : : "r"(__sync_fetch_and_add(word, addend)));
#else
	atomic_add(word, addend);
#endif
}

/*
 * Without FEATURE_ATOMICS these two are a load and a store, so two CPUs can both get the old value
 * if they come within a few nanoseconds of each other. Use them only where that does little harm,
 * and only in a program's main function: kernel/features.c edits the real instructions out of it.
 */
static __always_inline __u64 exchange(volatile __u64 *word, __u64 value)
{
	if (kernel_has(FEATURE_ATOMICS))
		return __sync_lock_test_and_set(word, value);

	__u64 old = *word;

	*word = value;
	return old;
}

static __always_inline bool compare_and_swap(volatile __u64 *word, __u64 old, __u64 value)
{
	if (kernel_has(FEATURE_ATOMICS))
		return __sync_val_compare_and_swap(word, old, value) == old;
	if (*word != old)
		return false;
	*word = value;
	return true;
}
