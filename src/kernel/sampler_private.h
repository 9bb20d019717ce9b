/* What the files that implement sampler.h share. Nothing else includes it. */
#pragma once

#include "kernel/cpu_events.h"
#include "kernel/sampler.h"
#include "kernel/skeleton.h"

#include "sampler.skel.h"

#define GENERATED_RULES_SIZE (GENERATED_SETS * sizeof(struct generated_set))

struct sampler {
	struct sampler_bpf *bpf;
	struct ring_buffer *ring;
	VEC(struct bpf_link *) links;
	struct bpf_link *sweep, *address_printer; /* iterators */
	struct cpu_events events;
	int adopted_program;
	bool is_started;
	struct cpu_state *cpus;
	size_t cpu_count;
	struct generated_set *generated_rules; /* mapped when first needed */
	uint64_t overflow[COUNT_KINDS];
	uint64_t time_offset;
	size_t allowance; /* the bytes that this round of consuming may still take */
	uint64_t last_sweep;
	record_handler *on_record;
	void *context;
};

static inline bool measures_waits(const struct sampler *sampler)
{
	return sampler->bpf->rodata->config.waits;
}

static inline bool has_perf_events(const struct sampler *sampler)
{
	return sampler->bpf->rodata->config.measure != MEASURE_NONE;
}

void sampler_detach(struct sampler *sampler);

/* Makes the adopted maps fit for a new daemon. */
void sampler_take_over(struct sampler *sampler);
