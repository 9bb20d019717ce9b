/*
 * What the program of every runtime needs. Each is an object of its own, so that it is verified
 * only where its runtime runs. It shares the sampler's maps, has no globals, and reads none of the
 * kernel's structures.
 */
#pragma once

#include "bpf/unwind/frames.h"
#include "bpf/unwind/ring.h"

static __always_inline bool code_was_sent(const struct sample *s, __u64 id)
{
	return was_sent(id_mix(id, s->phase.epoch));
}

/* False if the ring is full. */
static __always_inline bool send_code_record(const struct sample *s, struct code_record *record)
{
	__u64 size = code_record_size(record);

	asm volatile("" : "+r"(size));
	record->context = s->head.context;
	record->pid = s->head.key.pid;
	if (size > sizeof(*record) || bpf_ringbuf_output(&ring, record, size, lazy_wakeup()))
		return false;
	mark_sent(id_mix(record->id, s->phase.epoch));
	return true;
}

/* One for each map of unwinders. */
#define DEFINE_RUNTIME_PROGRAMS(body)                                                              \
	SEC("perf_event") int for_samples(void *context)                                           \
	{                                                                                          \
		return body();                                                                     \
	}                                                                                          \
	SEC("tp_btf/sched_switch") int for_waits(void *context)                                    \
	{                                                                                          \
		return body();                                                                     \
	}                                                                                          \
	SEC("tp_btf/sched_waking") int for_wakers(void *context)                                   \
	{                                                                                          \
		return body();                                                                     \
	}                                                                                          \
	SEC("raw_tp") int for_pages(void *context)                                                 \
	{                                                                                          \
		return body();                                                                     \
	}
