#include "cli/summary.h"

#include "base/clock.h"
#include "base/log.h"
#include "profile/flaws.h"

#define MAX_DETAILS 10
/* A smaller flaw is not worth the reader's time. */
#define ADVICE_SHARE 0.001

static double largest_share(const cause_vec *causes, uint64_t all)
{
	return causes->count ? (double)causes->items[0].count / (double)all : 0;
}

static void advise(const struct quality *quality)
{
	double lost = largest_share(&quality->losses, quality->samples + quality->lost);
	double truncated = largest_share(&quality->truncations, quality->samples);
	double unnamed = largest_share(&quality->unnamed, quality->frames);
	const struct cause *cause;

	if (MAX(lost, MAX(truncated, unnamed)) < ADVICE_SHARE)
		return;
	if (lost >= MAX(truncated, unnamed)) {
		cause = quality->losses.items;
		log_note("samples were lost because %s", flaw_explain(cause->reason));
	} else if (truncated > unnamed) {
		cause = quality->truncations.items;
		log_note("%.1f%% of stacks are truncated%s%s: %s", 100 * truncated,
			 cause->file ? " in " : "", cause->file ?: "", flaw_explain(cause->reason));
	} else {
		cause = quality->unnamed.items;
		log_note("%.1f%% of frames are unnamed in %s, which %s", 100 * unnamed,
			 cause->file ?: "a file", cause->reason ?: "has no symbols");
	}
}

static void list_causes(const char *what, const cause_vec *causes)
{
	for (size_t i = 0; i < MIN(causes->count, MAX_DETAILS); i++) {
		const struct cause *cause = &causes->items[i];

		log_detail("%s %lu: %s%s%s", what, cause->count, cause->file ?: "",
			   cause->file ? ": " : "", flaw_explain(cause->reason) ?: "no symbol");
	}
}

void summary_print(const struct quality *quality, uint64_t duration)
{
	scoped_buffer span = {};

	log_detail("taken %lu = reported %lu + lost %lu", quality->taken, quality->samples,
		   quality->lost);
	list_causes("lost", &quality->losses);
	list_causes("truncated", &quality->truncations);
	list_causes("unnamed", &quality->unnamed);

	bool is_off_cpu = quality->event && !strcmp(quality->event, EVENT_OFF_CPU);
	char amount[AMOUNT_TEXT_SIZE], lost[AMOUNT_TEXT_SIZE];

	if (duration)
		buffer_printf(&span, " in %.1f s", clock_seconds(duration));
	if (!quality->samples && !quality->lost) {
		log_note("no samples%s: nothing that is selected %s%s", span.items ?: "",
			 is_off_cpu ? "left the CPU" : quality->event ? "had " : "used the CPU",
			 is_off_cpu ? "" : quality->event ?: "");
		return;
	}
	if (is_off_cpu && quality->lost)
		profile_format_amount(quality->event, quality->lost, lost);
	else
		snprintf(lost, sizeof(lost), "%lu", quality->lost);
	log_note("%s%s%s, %s lost; %.1f%% of stacks complete, %.1f%% of frames named",
		 profile_format_amount(quality->event, quality->samples, amount),
		 is_off_cpu ? " off the CPU" : "", span.items ?: "", lost,
		 quality_percent(quality->complete, quality->samples),
		 quality_percent(quality->named_frames, quality->frames));
	advise(quality);
}
