#include "analysis/tally.h"

#include "base/hash.h"
#include "profile/flaws.h"

/* A live view adds profiles for as long as it runs. Further causes count only in the totals. */
#define MAX_CAUSES 1024

static void blame(struct shortfall_tally *shortfall, const struct reason *reason,
		  const struct profile_sample *sample)
{
	uint64_t key = hash_u64(hash_u64(0, map_key(reason->text)), map_key(reason->file));
	size_t *index = map_get(&shortfall->index, key);

	if (!index) {
		index = mem_new(size_t);
		*index = shortfall->causes.count;
		map_set(&shortfall->index, key, index);
		vec_push(&shortfall->causes, (struct cause){ .reason = *reason });
	}

	struct cause *cause = &shortfall->causes.items[*index];

	cause->count += sample->count;
	cause->samples += cause->last == sample ? 0 : sample->count;
	cause->last = sample;
}

/* The sample has `all` units, and one reason for each that falls short. */
static void add(struct shortfall_tally *shortfall, const struct profile_sample *sample,
		uint64_t all, const struct reason *reasons, size_t count)
{
	shortfall->all += all * sample->count;
	shortfall->count += count * sample->count;
	shortfall->samples += count ? sample->count : 0;
	for (size_t i = 0; i < count; i++)
		blame(shortfall, &reasons[i], sample);
}

void tally_add(struct tally *tally, const struct profile_sample *sample,
	       const struct judgement *judgement)
{
	struct reason loss = { .text = flaw_explain(sample->loss) };

	totals_add_sample(&tally->totals, sample);
	add(&tally->shortfalls[SHORTFALL_LOST], sample, 1, &loss, !judgement);
	if (!judgement)
		return;
	add(&tally->shortfalls[SHORTFALL_TRUNCATED], sample, 1, &judgement->truncation,
	    judgement->truncation.text != NULL);
	add(judgement->is_kernel_only ? &tally->kernel : &tally->shortfalls[SHORTFALL_UNNAMED],
	    sample, judgement->frames, judgement->unnamed.items, judgement->unnamed.count);
}

static int compare_text(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

static int by_text(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return compare_text(a->reason.text, b->reason.text)
		       ?: compare_text(a->reason.file, b->reason.file);
}

static int by_count(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: by_text(a, b);
}

/* Joins the new causes, whose strings are still the profile's, with the earlier ones. */
static void settle(struct shortfall_tally *shortfall, struct interner *strings)
{
	struct cause *causes = shortfall->causes.items;
	size_t kept = 0;

	if (!shortfall->index.count)
		return;
	map_deinit_with(&shortfall->index, free);
	vec_sort(&shortfall->causes, by_text);
	vec_for_each(cause, &shortfall->causes) {
		if (kept && !by_text(&causes[kept - 1], cause)) {
			causes[kept - 1].count += cause->count;
			causes[kept - 1].samples += cause->samples;
		} else {
			causes[kept++] = *cause;
		}
	}
	shortfall->causes.count = kept;
	vec_sort(&shortfall->causes, by_count);
	shortfall->causes.count = MIN(kept, MAX_CAUSES);
	vec_for_each(cause, &shortfall->causes) {
		cause->reason.text = intern_string(strings, cause->reason.text);
		cause->reason.file = intern_string(strings, cause->reason.file);
	}
}

void tally_settle(struct tally *tally)
{
	for (int shortfall = 0; shortfall < SHORTFALLS; shortfall++)
		settle(&tally->shortfalls[shortfall], &tally->strings);
	settle(&tally->kernel, &tally->strings);
}

void tally_deinit(struct tally *tally)
{
	for (int shortfall = 0; shortfall < SHORTFALLS; shortfall++)
		vec_free(&tally->shortfalls[shortfall].causes);
	vec_free(&tally->kernel.causes);
	interner_deinit(&tally->strings);
}

const struct shortfall_tally *tally_shortfall(const struct tally *tally, enum shortfall shortfall)
{
	const struct shortfall_tally *found = &tally->shortfalls[shortfall];

	return shortfall == SHORTFALL_UNNAMED && !found->all ? &tally->kernel : found;
}

double tally_complete_percent(const struct tally *tally)
{
	return totals_percent(tally->totals.complete, tally->totals.samples);
}

/* Stacks with no frames at all tell nothing. */
double tally_named_percent(const struct tally *tally)
{
	const struct shortfall_tally *unnamed = tally_shortfall(tally, SHORTFALL_UNNAMED);

	if (!unnamed->all && tally->totals.samples)
		return 0;
	return totals_percent(unnamed->all - unnamed->count, unnamed->all);
}
