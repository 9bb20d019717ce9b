#include "capture/timing.h"

#include "base/clock.h"

/* Beyond what reading two clocks in turn can be off by, even with a preemption in between. */
#define CLOCK_STEP (20 * MILLISECOND)

_Static_assert(SINGLE_WAIT == SINGLE_WAIT_LENGTH, "the sampler keeps apart what a profile does");

void timing_read_clocks(struct timing_clocks *clocks, const struct sampler *sampler)
{
	uint64_t offset = (clock_read(CLOCK_REALTIME) - clock_now()) / MILLISECOND * MILLISECOND;

	if ((uint64_t)llabs((int64_t)(offset - clocks->own_to_epoch)) < CLOCK_STEP)
		return;
	clocks->own_to_epoch = offset;
	clocks->kernel_to_epoch = offset - sampler_clock_offset(sampler);
}

static uint64_t milliseconds_at(const struct timing_clocks *clocks, uint64_t kernel_us)
{
	return (kernel_us + clocks->kernel_to_epoch / MICROSECOND) / 1000;
}

void timing_align_buckets(const struct timing_clocks *clocks, struct sampler *sampler)
{
	/* A wait is counted when it ends, under an earlier time. */
	uint64_t origin = (sampler_kernel_time(sampler) - SECOND / 2) / MICROSECOND;

	origin -= (origin + clocks->kernel_to_epoch / MICROSECOND) % WAIT_BUCKET;
	sampler_set_bucket_origin(sampler, origin);
}

static struct span span_from(uint64_t start, uint64_t end, uint64_t count)
{
	return (struct span){ start, count, end > start ? MIN(end - start, UINT32_MAX) : 1, 0 };
}

struct span timing_span_between(const struct timing_clocks *clocks, uint64_t start, uint64_t end,
				uint64_t count)
{
	return span_from((start + clocks->own_to_epoch) / MILLISECOND,
			 (end + clocks->own_to_epoch) / MILLISECOND, count);
}

struct span timing_span_of(const struct timing_clocks *clocks, const struct count *count)
{
	const struct count_key *key = &count->key;
	const struct count_value *value = &count->value;
	uint64_t start = milliseconds_at(clocks, key->time);

	if (key->timing == TIMING_LATE)
		return span_from(start, (clock_now() + clocks->own_to_epoch) / MILLISECOND,
				 value->count);
	if (key->timing == TIMING_BUCKET)
		return span_from(start, start + (key->wait ? WAIT_BUCKET : EVENT_BUCKET) / 1000,
				 value->count);

	uint64_t end = key->time + value->time;
	struct span span = span_from(start, milliseconds_at(clocks, end), value->count);

	span.before = MIN(start - milliseconds_at(clocks, end - value->longest), UINT32_MAX);
	return span;
}
