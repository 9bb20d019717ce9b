/* How to tell that a file or an address space has changed. */
#pragma once

#include "bpf/compat/task.h"

#define to_nanoseconds(seconds, rest) ((seconds)*NS_PER_SEC + (rest))

static __always_inline __u64 inode_mtime(struct inode *inode)
{
	struct inode___6_1 *oldest = (void *)inode;
	struct inode___6_7 *older = (void *)inode;

	if (bpf_core_field_exists(oldest->i_mtime))
		return to_nanoseconds(BPF_CORE_READ(oldest, i_mtime.tv_sec),
				      BPF_CORE_READ(oldest, i_mtime.tv_nsec));
	if (bpf_core_field_exists(older->__i_mtime))
		return to_nanoseconds(BPF_CORE_READ(older, __i_mtime.tv_sec),
				      BPF_CORE_READ(older, __i_mtime.tv_nsec));
	return to_nanoseconds(BPF_CORE_READ(inode, i_mtime_sec),
			      BPF_CORE_READ(inode, i_mtime_nsec));
}

/* Changes whenever the address space's mappings do. Before 6.4 nothing does, and this gives 0. */
static __always_inline __u64 mappings_version(struct mm_struct *mm)
{
	struct mm_struct___6_4 *older = (void *)mm;

	if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
		return 1ULL << 32 | follow(mm, mm_lock_seq.sequence);
	if (bpf_core_field_exists(older->mm_lock_seq))
		return 1ULL << 32 | (__u32)follow(older, mm_lock_seq);
	return 0;
}
