/* When a profile's samples were taken: the time that it covers, and cutting that shorter. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define ALL_TIME ((struct range){ 0, UINT64_MAX })

/* A time as it was asked for. Zeroed is none. */
struct time_bound {
	uint64_t time;
	bool is_offset; /* from the start of the source, and not from the epoch */
};

struct time_range {
	struct time_bound since, until;
};

static inline bool time_range_is_set(const struct time_range *range)
{
	return range->since.time || range->since.is_offset || range->until.time ||
	       range->until.is_offset;
}

/*
 * What it means for a source that covers `whole`. An end at or beyond the source's is left open,
 * since the first and last samples may lie a little outside.
 */
struct range time_range_resolve(const struct time_range *range, struct range whole);

static inline uint64_t range_overlap(struct range a, struct range b)
{
	uint64_t start = MAX(a.start, b.start), end = MIN(a.end, b.end);

	return end > start ? end - start : 0;
}

/* Sorts them, and joins those that overlap or touch. */
void ranges_join(range_vec *ranges);

/* Appends "from A to B", with the number of gaps if there are any. They must be joined. */
void ranges_describe(const range_vec *ranges, struct buffer *text);

/* Appends the ranges that it covers, in order. */
void profile_list_ranges(const struct profile *profile, range_vec *ranges);
/* Has it cover these, which it joins. */
void profile_set_ranges(struct profile *profile, range_vec *ranges);

/* From its start to its end, gaps included. */
struct range profile_extent(const struct profile *profile);
struct span profile_whole_span(const struct profile *profile, uint64_t count);

/* How much of a range it covers. */
uint64_t profile_time_within(const struct profile *profile, struct range range);
/* The same for several, which it joins. */
uint64_t profile_time_within_any(const struct profile *profile, range_vec *ranges);

static inline struct range context_life(const struct profile_context *context)
{
	return (struct range){ context->created, context->removed ?: UINT64_MAX };
}

/* `part` out of `whole`, of `amount`, to the nearest. */
static inline uint64_t share_of_amount(uint64_t amount, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)(((__uint128_t)amount * part + whole / 2) / whole) : 0;
}

/* Scales their counts to add up to `total`, and drops those that become 0. */
void spans_scale(span_vec *spans, uint64_t total);

/* After some of a sample's spans were changed or dropped: makes the rest of it agree with them. */
void sample_follow_spans(struct profile_sample *sample);

/* Keeps what lies in the range. A profile with no times is one bucket: it stays whole, or goes. */
void profile_cut(struct profile *profile, struct range range);

/*
 * Puts each sample's spans in order. The pieces of a wait become one span, under the waker that its
 * last piece has.
 */
void profile_join_waits(struct profile *profile);
