/* What the files that implement sampler.h share. Nothing else includes it. */
#pragma once

#include "kernel/cpu_events.h"
#include "kernel/sampler.h"
#include "kernel/skeleton.h"

#include "sampler.skel.h"

#define GENERATED_RULES_SIZE (GENERATED_SETS * sizeof(struct generated_set))

typedef VEC(struct bpf_link *) link_vec;

struct sampler {
	struct sampler_bpf *bpf;
	struct page_sampler *pages; /* NULL if none are sampled */
	struct ring_buffer *ring;
	link_vec links;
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

/* False, with errno set, if the program cannot be attached to that raw tracepoint. */
bool attach_raw(link_vec *links, const struct bpf_program *program, const char *tracepoint);
void detach_all(link_vec *links);

void sampler_detach(struct sampler *sampler);

void page_sampler_choose_programs(struct sampler_bpf *bpf, bool load);
/* Sets sampler->pages, even if it fails. The sampler's own instance must be loaded. */
int page_sampler_load(struct sampler *sampler, const struct bpf_object_open_opts *opening,
		      struct error *err);
const struct bpf_object *page_sampler_object(const struct page_sampler *pages);
int page_sampler_start(struct page_sampler *pages, struct error *err);
/* These two take NULL. */
void page_sampler_stop(struct page_sampler *pages);
void page_sampler_destroy(struct page_sampler *pages);

/* Makes the adopted maps fit for a new daemon. */
void sampler_take_over(struct sampler *sampler);
