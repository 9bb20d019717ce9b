/* From the kernel's times to a profile's. */
#pragma once

#include "kernel/sampler.h"
#include "profile/profile.h"

struct timing_clocks {
	uint64_t kernel_to_epoch, own_to_epoch; /* what to add to a time of each */
};

/* The offsets change only if the time of day was set, so that a time always converts alike. */
void timing_read_clocks(struct timing_clocks *clocks, const struct sampler *sampler);

/* Has the kernel's buckets begin where the epoch's do. Call it at each drain. */
void timing_align_buckets(const struct timing_clocks *clocks, struct sampler *sampler);

/* For a count that is known only to lie between two of our own times. */
struct span timing_span_between(const struct timing_clocks *clocks, uint64_t start, uint64_t end,
				uint64_t count);

/* For a count whose key has a time. */
struct span timing_span_of(const struct timing_clocks *clocks, const struct count *count);
