#include "cli/summary.h"

#include "analysis/notes.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "profile/timeline.h"

#define MAX_DETAILS 10
/* Without -v: */
#define MAX_GROUPS 5
#define MAX_NOTES 3 /* for each */

/* A group that falls short. */
struct entry {
	const char *name;
	note_vec notes;
	double weight; /* how many samples its largest cause spoils */
	size_t rank;   /* among the groups with that cause */
};

typedef VEC(struct entry) entry_vec;

static int by_rank(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->rank, b->rank) ?: COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

/* The worst group for each cause comes first, so that replicas of one service hide no other. */
static void sort_entries(entry_vec *entries)
{
	scoped_map previous = {};

	vec_sort(entries, by_rank);
	vec_for_each(entry, entries) {
		const struct reason *reason = &entry->notes.items[0].cause->reason;
		uint64_t key = hash_u64(hash_string(reason->text), hash_string(reason->file ?: ""));
		const struct entry *same = map_set(&previous, key, entry);

		entry->rank = same ? same->rank + 1 : 0;
	}
	vec_sort(entries, by_rank);
}

static void list_entries(const struct quality *quality, entry_vec *entries)
{
	const struct quality_group *group;

	map_for_each(group, &quality->groups) {
		const struct totals *totals = &group->tally.totals;
		struct entry entry = { .name = group->name };

		notes_init(&entry.notes, quality, &group->tally);
		if (!entry.notes.count)
			continue;
		entry.weight =
			entry.notes.items[0].share * (double)(totals->samples + totals->lost);
		vec_push(entries, entry);
	}
	sort_entries(entries);
}

/* Groups that have too few samples each may still fall short together. */
static void advise_on_all(const struct quality *quality)
{
	scoped_notes notes = {};

	notes_init(&notes, quality, &quality->all);
	for (size_t i = 0; i < notes.count; i++)
		log_at(i < MAX_NOTES ? LOG_NORMAL : LOG_VERBOSE, "%s", notes.items[i].text);
}

static void advise(const struct quality *quality)
{
	scoped_vec entry_vec entries = {};

	list_entries(quality, &entries);
	if (!entries.count)
		advise_on_all(quality);
	for (size_t i = 0; i < entries.count; i++) {
		struct entry *entry = &entries.items[i];

		for (size_t n = 0; n < entry->notes.count; n++)
			log_at(i < MAX_GROUPS && n < MAX_NOTES ? LOG_NORMAL : LOG_VERBOSE, "%s: %s",
			       entry->name, entry->notes.items[n].text);
		notes_deinit(&entry->notes);
	}
	if (entries.count > MAX_GROUPS && !log_enabled(LOG_VERBOSE))
		log_note("and %zu more %s%s with poor stacks or names: -v lists all",
			 entries.count - MAX_GROUPS, grouping_name(&quality->grouping),
			 entries.count - MAX_GROUPS == 1
				 ? ""
				 : grouping_plural_ending(&quality->grouping));
}

static void list_causes(const char *what, const struct shortfall_tally *shortfall)
{
	for (size_t i = 0; i < MIN(shortfall->causes.count, MAX_DETAILS); i++) {
		const struct cause *cause = &shortfall->causes.items[i];
		const char *file = cause->reason.file;

		log_detail("%s %lu: %s%s%s", what, cause->count, file ?: "", file ? ": " : "",
			   cause->reason.text);
	}
}

void summary_print_memory(const struct quality *quality)
{
	uint64_t attributed = quality->all.totals.samples, all = attributed + quality->remainder;
	char amount[AMOUNT_TEXT_SIZE];

	if (!all)
		log_note(
			"no memory: nothing that is selected holds pages that it touched while it was sampled");
	else if (!attributed)
		log_note("%s held, none of it touched while it was sampled",
			 profile_format_bytes(all, amount));
	else
		log_note(
			"%s held, %.1f%% of it with a stack; %.1f%% of those complete, %.1f%% of frames named",
			profile_format_bytes(all, amount), totals_percent(attributed, all),
			tally_complete_percent(&quality->all), tally_named_percent(&quality->all));
}

void summary_print_moments(const struct profile *profile)
{
	char when[CLOCK_TEXT_SIZE];
	scoped_buffer name = {};
	scoped_map told = {};

	vec_for_each(entry, &profile->samples) {
		const struct profile_sample *sample = *entry;

		if (sample->held == HELD_AT_KILL && !map_set(&told, sample->held_at, *entry))
			log_note("%s is shown as it was when it was killed for memory, at %s",
				 group_printable_name(&(struct grouping){}, sample->context, &name),
				 clock_format(sample->held_at, when));
	}
	if (profile->held_at > profile_extent(profile).end + SECOND)
		log_note("this is what was held at %s: the source has no earlier time",
			 clock_format(profile->held_at, when));
}

void summary_print(const struct quality *quality, uint64_t duration)
{
	const struct totals *totals = &quality->all.totals;
	scoped_buffer span = {};

	log_detail("taken %lu = reported %lu + lost %lu", totals->taken, totals->samples,
		   totals->lost);
	list_causes("lost", tally_shortfall(&quality->all, SHORTFALL_LOST));
	list_causes("truncated", tally_shortfall(&quality->all, SHORTFALL_TRUNCATED));
	list_causes("unnamed", tally_shortfall(&quality->all, SHORTFALL_UNNAMED));

	if (event_is_memory(quality->event)) {
		summary_print_memory(quality);
		advise(quality);
		return;
	}

	bool is_time = event_is_time(quality->event);
	char amount[AMOUNT_TEXT_SIZE], lost[AMOUNT_TEXT_SIZE];

	if (duration)
		buffer_printf(&span, " in %.1f s", clock_seconds(duration));
	if (!totals->samples && !totals->lost) {
		log_note("no samples%s: nothing that is selected %s%s", span.items ?: "",
			 is_time ? "ran or waited" : quality->event ? "had " : "used the CPU",
			 is_time ? "" : quality->event ?: "");
		return;
	}
	if (is_time && totals->lost)
		profile_format_amount(quality->event, totals->lost, lost);
	else
		snprintf(lost, sizeof(lost), "%lu", totals->lost);
	log_note("%s%s%s, %s lost; %.1f%% of stacks complete, %.1f%% of frames named",
		 profile_format_amount(quality->event, totals->samples, amount),
		 !is_time			 ? ""
		 : event_is_wall(quality->event) ? " of threads' time"
						 : " off the CPU",
		 span.items ?: "", lost, tally_complete_percent(&quality->all),
		 tally_named_percent(&quality->all));
	advise(quality);
}
