/* When a record wakes userspace, and which records need not be sent again. */
#pragma once

#include "bpf/unwind/scratch.h"

static __always_inline __u64 ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

static __always_inline __u64 ring_size(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE);
}

/* For records that can wait for the next drain: they wake userspace only to save the ring. */
static __always_inline __u64 lazy_wakeup(void)
{
	return ring_used() > ring_size() / 4 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline bool was_sent(__u64 mark)
{
	return bpf_map_lookup_elem(&sent, &mark);
}

static __always_inline void mark_sent(__u64 mark)
{
	__u32 value = 0;

	bpf_map_update_elem(&sent, &mark, &value, BPF_NOEXIST);
}
