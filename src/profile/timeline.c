#include "profile/timeline.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/memory.h"

/* A recorder's intervals meet only to within the reading of two clocks. */
#define SMALLEST_GAP MILLISECOND

/* ---- Ranges ---- */

struct range time_range_resolve(const struct time_range *range, struct range whole)
{
	uint64_t since = range->since.time + (range->since.is_offset ? whole.start : 0);
	uint64_t until = range->until.time + (range->until.is_offset ? whole.start : 0);

	return (struct range){ since > whole.start ? since : 0,
			       until && until < whole.end ? until : UINT64_MAX };
}

void ranges_join(range_vec *ranges)
{
	size_t kept = 0;

	vec_sort(ranges, vec_compare_first_u64);
	vec_for_each(range, ranges) {
		struct range *last = kept ? &ranges->items[kept - 1] : NULL;

		if (last && range->start - MIN(range->start, SMALLEST_GAP) <= last->end)
			last->end = MAX(last->end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

void ranges_describe(const range_vec *ranges, struct buffer *text)
{
	char from[CLOCK_TEXT_SIZE], to[CLOCK_TEXT_SIZE];
	struct range all = { ranges->items[0].start, vec_last(ranges).end };

	buffer_printf(text, "%s to %s (%.1f s", clock_format(all.start, from),
		      clock_format(all.end, to), clock_seconds(all.end - all.start));
	if (ranges->count > 1)
		buffer_printf(text, ", with %zu gap%s", ranges->count - 1,
			      ranges->count > 2 ? "s" : "");
	buffer_add_string(text, ")");
}

void profile_list_ranges(const struct profile *profile, range_vec *ranges)
{
	if (profile->parts.count)
		vec_append(ranges, profile->parts.items, profile->parts.count);
	else if (profile->start_time || profile->duration)
		vec_push(ranges, profile_extent(profile));
}

void profile_set_ranges(struct profile *profile, range_vec *ranges)
{
	ranges_join(ranges);
	profile->start_time = profile->duration = profile->parts.count = 0;
	vec_for_each(range, ranges) {
		profile->start_time = profile->start_time ?: range->start;
		profile->duration += range->end - range->start;
	}
	if (ranges->count > 1)
		vec_append(&profile->parts, ranges->items, ranges->count);
}

struct range profile_extent(const struct profile *profile)
{
	return (struct range){ profile->start_time,
			       profile->parts.count ? vec_last(&profile->parts).end
						    : profile->start_time + profile->duration };
}

struct span profile_whole_span(const struct profile *profile, uint64_t count)
{
	struct range extent = profile_extent(profile);
	uint64_t start = extent.start / MILLISECOND, length = extent.end / MILLISECOND - start;

	return (struct span){ start, count, MIN(MAX(length, 1UL), UINT32_MAX), 0 };
}

uint64_t profile_time_within(const struct profile *profile, struct range range)
{
	uint64_t time = 0;

	vec_for_each(part, &profile->parts)
		time += range_overlap(*part, range);
	return profile->parts.count ? time : range_overlap(profile_extent(profile), range);
}

uint64_t profile_time_within_any(const struct profile *profile, range_vec *ranges)
{
	uint64_t time = 0;

	ranges_join(ranges);
	vec_for_each(range, ranges)
		time += profile_time_within(profile, *range);
	return time;
}

/* ---- Spans ---- */

static uint64_t spans_total(const span_vec *spans)
{
	uint64_t total = 0;

	vec_for_each(span, spans)
		total += span->count;
	return total;
}

void spans_scale(span_vec *spans, uint64_t total)
{
	uint64_t whole = spans_total(spans), passed = 0, given = 0;
	size_t kept = 0;

	if (whole == total)
		return;
	vec_for_each(span, spans) {
		passed += span->count;
		span->count = share_of_amount(total, passed, whole) - given;
		given += span->count;
		if (span->count)
			spans->items[kept++] = *span;
	}
	spans->count = kept;
}

static bool is_of_single_waits(const struct profile_sample *sample)
{
	return sample->at_least >= SINGLE_WAIT_LENGTH;
}

void sample_follow_spans(struct profile_sample *sample)
{
	uint64_t count = spans_total(&sample->spans), longest = 0, waits = 0;

	if (is_of_single_waits(sample)) {
		/* A wait that was picked from among several stands for them all. */
		vec_for_each(span, &sample->spans) {
			waits += MAX(share_of_amount(span->count, 1, span->length * 1000UL), 1UL);
			longest = MAX(longest, (uint64_t)span->before + span->length);
		}
		/* Spans have whole milliseconds. The exact figure stays if it is of the same wait.
		 */
		if (sample->longest / 1000 + 2 < longest || sample->longest / 1000 > longest + 1)
			sample->longest = longest * 1000;
		sample->waits = waits;
	} else if (sample->waits) {
		sample->waits = MAX(share_of_amount(sample->waits, count, sample->count), 1UL);
		sample->longest = MIN(sample->longest, count);
	}
	sample->cpu_time = share_of_amount(sample->cpu_time, count, sample->count);
	sample->count = count;
}

/* ---- Cutting ---- */

/* Each side of a cut is rounded in the same way, so neighbouring ranges add up to the whole. */
static void cut_sample(struct profile_sample *sample, struct range milliseconds)
{
	size_t kept = 0;

	vec_for_each(span, &sample->spans) {
		uint64_t start = MAX(span->start, milliseconds.start);
		uint64_t end = MIN(span_end(span), milliseconds.end);
		struct span part = { start, 0, end - start, span->before };

		if (end <= start)
			continue;
		part.count = share_of_amount(span->count, end - span->start, span->length) -
			     share_of_amount(span->count, start - span->start, span->length);
		part.before += is_of_single_waits(sample) ? start - span->start : 0;
		if (part.count)
			sample->spans.items[kept++] = part;
	}
	sample->spans.count = kept;
	sample_follow_spans(sample);
}

/* These totals have no times of their own, so they are taken as even over the context's life. */
static void scale_totals(struct profile_context *context, uint64_t part, uint64_t whole)
{
	struct profile_limit *limit = &context->limit;
	uint64_t *totals[] = { &context->queued_time, &limit->periods, &limit->throttled_periods,
			       &limit->throttled_time };

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		*totals[i] = share_of_amount(*totals[i], part, whole);
}

static void cut_contexts(struct profile *profile, struct range range)
{
	size_t kept = 0;

	vec_for_each(context, &profile->contexts)
		(*context)->taken = (*context)->waits_taken = 0;
	vec_for_each(sample, &profile->samples)
		profile_count_as_taken(profile, *sample);
	vec_for_each(entry, &profile->contexts) {
		struct profile_context *context = *entry;
		struct range life = context_life(context);
		struct range both = { MAX(life.start, range.start), MIN(life.end, range.end) };
		uint64_t time = profile_time_within(profile, both);

		scale_totals(context, time, profile_time_within(profile, life));
		if (time || context->taken || context->waits_taken)
			profile->contexts.items[kept++] = context;
	}
	profile->contexts.count = kept;
}

void profile_cut(struct profile *profile, struct range range)
{
	scoped_vec range_vec covered = {};
	scoped_vec range_vec kept = {};

	if (!range.start && range.end == UINT64_MAX)
		return;
	memory_cut(profile, range);
	if (event_is_memory(profile->event))
		profile->samples.count = 0;
	if (!profile->has_times && profile->samples.count && profile_time_within(profile, range))
		return;
	vec_for_each(sample, &profile->samples) {
		if (!profile->has_times)
			(*sample)->spans.count = 0;
		cut_sample(*sample,
			   (struct range){ range.start / MILLISECOND, range.end / MILLISECOND });
	}
	profile_drop_empty_samples(profile);
	cut_contexts(profile, range);
	profile_list_ranges(profile, &covered);
	vec_for_each(part, &covered)
		if (range_overlap(*part, range))
			vec_push(&kept, (struct range){ MAX(part->start, range.start),
							MIN(part->end, range.end) });
	profile_set_ranges(profile, &kept);
	profile->held_at = profile->duration ? profile->held_at : 0;
	memory_follow_contexts(profile);
	memory_show(profile);
}

/* ---- Joining the pieces of waits ---- */

static uint64_t wait_id(const struct profile_sample *sample, const struct span *span)
{
	uint64_t thread = hash_u64(hash_u64(0, map_key(sample->context)), sample->tid);

	return hash_u64(hash_u64(thread, map_key(sample->stack)), span->start - span->before);
}

static bool is_blocked(const struct profile_sample *sample)
{
	return is_of_single_waits(sample) &&
	       (sample->wait == REASON_SLEEP || sample->wait == REASON_IO);
}

/* Who ends a wait is known only with its last piece. */
static void move_to_wakers(struct profile *profile)
{
	scoped_map endings = {};

	vec_for_each(sample, &profile->samples)
		if (is_blocked(*sample) && (*sample)->other)
			vec_for_each(span, &(*sample)->spans)
				if (span->before)
					map_set(&endings, wait_id(*sample, span), *sample);
	vec_for_each(entry, &profile->samples) {
		struct profile_sample *sample = *entry;
		size_t kept = 0;

		if (!endings.count || !is_blocked(sample) || sample->other)
			continue;
		vec_for_each(span, &sample->spans) {
			struct profile_sample *ending = map_get(&endings, wait_id(sample, span));

			if (ending)
				profile_add_spans(profile, ending, span, 1);
			else
				sample->spans.items[kept++] = *span;
		}
		sample->spans.count = kept;
	}
}

static void join_spans(struct profile_sample *sample)
{
	struct span *spans = sample->spans.items;
	size_t kept = 0;

	vec_sort(&sample->spans, vec_compare_first_u64);
	vec_for_each(span, &sample->spans)
		if (!kept || !span_absorb(sample, &spans[kept - 1], span))
			spans[kept++] = *span;
	sample->spans.count = kept;
}

void profile_join_waits(struct profile *profile)
{
	if (profile->has_wakers)
		move_to_wakers(profile);
	vec_for_each(sample, &profile->samples) {
		join_spans(*sample);
		if (profile->has_times && is_of_single_waits(*sample))
			sample_follow_spans(*sample);
	}
	profile_drop_empty_samples(profile);
}
