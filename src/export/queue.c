#include "export/queue.h"

#include "base/clock.h"

#define MAX_BATCH_INTERVALS 256 /* each takes a descriptor */
#define LONGEST_GAP SECOND	/* within a batch */

static const struct interval *find_interval(const interval_vec *stored, uint64_t number)
{
	size_t rank = vec_rank(stored, number);

	return rank && stored->items[rank - 1].number == number ? &stored->items[rank - 1] : NULL;
}

void queue_match_store(struct progress *progress, const interval_vec *stored, uint64_t newest)
{
	const struct interval *taken = find_interval(stored, progress->taken);

	if (newest >= progress->taken && (!taken || taken->end == progress->taken_end))
		return;
	progress->taken = progress->taken_end = 0;
	progress->batches.count = 0;
}

static bool is_too_old(const struct interval *interval, const struct batching *batching)
{
	return batching->max_age && interval->start + batching->max_age < batching->now;
}

/* Its series are numbered within all of its intervals, so it needs each of them. */
static bool can_be_sent(const struct batch *batch, const interval_vec *stored,
			const struct batching *batching)
{
	const struct interval *first = find_interval(stored, batch->first);
	const struct interval *last = find_interval(stored, batch->last);

	return first && last && (uint64_t)(last - first) == batch->last - batch->first &&
	       !is_too_old(first, batching);
}

static void remove_batch(struct progress *progress, const struct batch *removed)
{
	vec_keep_if(batch, &progress->batches, batch != removed);
}

/* One that has not been begun can still go without its oldest intervals. */
static void trim(struct progress *progress, struct batch *batch, const interval_vec *stored,
		 const struct batching *batching)
{
	size_t index = vec_rank(stored, batch->first - 1);

	while (index < stored->count && is_too_old(&stored->items[index], batching))
		index++;
	if (batch->from || batch->to != ALL_SERIES || index == stored->count ||
	    stored->items[index].number > batch->last)
		return;
	progress->missed += stored->items[index].number - batch->first;
	batch->first = stored->items[index].number;
}

void queue_drop_expired(struct progress *progress, const interval_vec *stored,
			const struct batching *batching)
{
	scoped_map counted = {}; /* several may be parts of one batch */

	vec_for_each(batch, &progress->batches)
		trim(progress, batch, stored, batching);
	vec_for_each(batch, &progress->batches)
		if (!can_be_sent(batch, stored, batching) &&
		    !map_set(&counted, batch->first, batch))
			progress->missed += batch->last - batch->first + 1;
	vec_keep_if(batch, &progress->batches, !map_get(&counted, batch->first));
}

/* What was dropped before the first push was never due. */
static void take(struct progress *progress, const struct interval *first,
		 const struct interval *last)
{
	progress->missed += progress->taken ? first->number - progress->taken - 1 : 0;
	progress->taken = last->number;
	progress->taken_end = last->end;
}

/* The daemon's intervals are not exactly as long as it intends. */
static bool is_full(const struct interval *first, const struct interval *last, uint64_t length)
{
	return last->end >= first->start + length - length / 10 ||
	       last - first + 1 == MAX_BATCH_INTERVALS;
}

static bool is_followed_by(const struct interval *interval, const struct interval *next)
{
	return next->number == interval->number + 1 && next->start <= interval->end + LONGEST_GAP &&
	       next->start + LONGEST_GAP >= interval->end;
}

void queue_add_batch(struct progress *progress, const interval_vec *stored,
		     const struct batching *batching)
{
	size_t index = vec_rank(stored, progress->taken);

	for (; index < stored->count && is_too_old(&stored->items[index], batching); index++) {
		take(progress, &stored->items[index], &stored->items[index]);
		progress->missed++;
	}
	if (index == stored->count || progress->batches.count >= MAX_BATCHES)
		return;

	const struct interval *first = &stored->items[index], *last = first;

	while (!is_full(first, last, batching->length) && last < &vec_last(stored) &&
	       is_followed_by(last, last + 1))
		last++;
	/* It waits for more, but not for a daemon that has died. */
	if (!is_full(first, last, batching->length) && last == &vec_last(stored) &&
	    !batching->takes_rest && batching->now < first->start + 3 * batching->length)
		return;
	take(progress, first, last);
	vec_push(&progress->batches,
		 (struct batch){ .first = first->number, .last = last->number, .to = ALL_SERIES });
}

struct batch *queue_find(const struct progress *progress, enum lane lane)
{
	vec_for_each(batch, &progress->batches)
		if (batch_lane(batch) == lane)
			return batch;
	return NULL;
}

/*
 * A refused request is halved. So one that is too large gets through, and one bad series does not
 * keep back the others. If such series fill the cursor, the oldest is given up.
 */
static void set_aside(struct progress *progress, struct batch refused)
{
	uint64_t middle = refused.from + (refused.to - refused.from) / 2;
	const struct batch *oldest = queue_find(progress, LANE_REFUSED);

	if (progress->batches.count >= MAX_BATCHES / 2 && oldest &&
	    oldest->to - oldest->from == 1) {
		remove_batch(progress, oldest);
		progress->rejected++;
	}
	refused.refusals++;
	if (middle > refused.from && progress->batches.count < MAX_BATCHES) {
		refused.refusals = 1;
		vec_push(&progress->batches, refused);
		vec_last(&progress->batches).to = refused.from = middle;
	}
	vec_push(&progress->batches, refused);
}

bool queue_settle(struct progress *progress, struct batch *batch,
		  const struct delivery_report *report)
{
	struct batch sent = *batch;

	if (report->outcome == OUTCOME_UNAVAILABLE)
		return false;
	if (!batch->from && !batch->refusals)
		progress->missed += report->damaged;
	sent.to = batch->from = MAX(MIN(report->to, batch->to), batch->from + 1);

	bool is_done = report->is_last || batch->from == batch->to;

	if (is_done)
		remove_batch(progress, batch);
	if (report->outcome == OUTCOME_ACCEPTED)
		return !is_done;
	set_aside(progress, sent);
	return false;
}
