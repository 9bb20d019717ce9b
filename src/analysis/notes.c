#include "analysis/notes.h"

/* A shortfall in fewer samples than this is not worth the reader's time, nor is a smaller share. */
#define FEWEST_SAMPLES 10

static const struct {
	double smallest_share;
	const char *what;
} shortfalls[SHORTFALLS] = {
	[SHORTFALL_LOST] = { 0.01, "of samples were lost" },
	[SHORTFALL_TRUNCATED] = { 0.02, "of stacks are truncated" },
	[SHORTFALL_UNNAMED] = { 0.05, "of frames are unnamed" },
};

static char *describe(enum shortfall shortfall, const struct reason *reason, double percent)
{
	const char *what = shortfalls[shortfall].what, *file = reason->file;

	if (reason->is_sentence)
		return mem_printf("%s (%.1f%% %s)", reason->text, percent, what);
	if (shortfall == SHORTFALL_LOST)
		return mem_printf("%.1f%% %s because %s", percent, what, reason->text);
	if (shortfall == SHORTFALL_TRUNCATED)
		return mem_printf("%.1f%% %s%s%s: %s", percent, what, file ? " in " : "",
				  file ?: "", reason->text);
	return mem_printf("%.1f%% %s in %s, which %s", percent, what, file ?: "a file",
			  reason->text);
}

/* If a shortfall matters, its largest cause is given, however many others share the blame. */
static void add_notes(note_vec *notes, enum shortfall shortfall,
		      const struct shortfall_tally *tally, uint64_t grain)
{
	double fewest = shortfalls[shortfall].smallest_share * (double)tally->all;

	if ((double)tally->count < fewest || tally->samples / grain < FEWEST_SAMPLES)
		return;
	vec_for_each(cause, &tally->causes) {
		double share = (double)cause->count / (double)tally->all;

		if (cause == tally->causes.items ||
		    ((double)cause->count >= fewest && cause->samples / grain >= FEWEST_SAMPLES))
			vec_push(notes,
				 (struct note){ describe(shortfall, &cause->reason, 100 * share),
						cause, share });
	}
}

static int by_share(const void *left, const void *right)
{
	const struct note *a = left, *b = right;

	return COMPARE(b->share, a->share) ?: strcmp(a->text, b->text);
}

void notes_init(note_vec *notes, const struct quality *quality, const struct tally *tally)
{
	*notes = (note_vec){};
	for (int shortfall = 0; shortfall < SHORTFALLS; shortfall++)
		add_notes(notes, shortfall, tally_shortfall(tally, shortfall),
			  MAX(quality->grain, 1UL));
	vec_sort(notes, by_share);
}

void notes_deinit(note_vec *notes)
{
	vec_for_each(note, notes)
		free(note->text);
	vec_free(notes);
}
