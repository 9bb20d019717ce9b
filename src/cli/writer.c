#include "cli/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/summary.h"
#include "profile/filter.h"
#include "profile/memory.h"

void writer_deinit(struct writer *writer)
{
	folded_deinit(&writer->folded);
	quality_deinit(&writer->quality);
	*writer = (struct writer){ .write_profile = writer->write_profile,
				   .write_stacks = writer->write_stacks };
}

void writer_shape(struct profile *profile, const struct options *options)
{
	const struct choice *choice = &options->choice;
	uint64_t least = profile_min_wait_for(profile, choice->min_wait);
	char text[CLOCK_TEXT_SIZE];

	if (choice->min_wait && least > choice->min_wait)
		log_note(
			"these are the waits of at least %s, the nearest length that the source tells apart",
			clock_format_duration(least * MICROSECOND, text));
	if (choice->min_wait && profile_has_waits_of_unknown_length(profile))
		log_warning(
			"some of the waits are from format 1, which has no lengths, and are left out");
	profile_choose(profile, choice);
	if (!options->writes_recording)
		filter_split_tasks(profile, &options->selector, &options->style.grouping);
}

static void add_stacks(struct writer *writer, const struct profile *profile,
		       const struct options *options)
{
	fold_profile(&writer->folded, profile, &options->style);
	totals_add_profile(&writer->totals, profile);
}

static void add_quality(struct writer *writer, const struct profile *profile,
			const struct options *options)
{
	writer->quality.grouping = options->style.grouping;
	quality_add(&writer->quality, profile);
}

/* The rest need samples whole: to be checked against, or to get names from debug files. */
static bool can_fold(const struct writer *writer, const struct profile *interval,
		     const struct options *options)
{
	struct error ignored;

	/* A waker's command line may be in any interval. */
	if (options->choice.wakers && grouping_is_by_task(&options->style.grouping))
		return false;
	return writer->write_stacks && !options->selector.pids.count &&
	       !options_name_stored_frames(options) && !options->choice.min_wait &&
	       !options->choice.memory && !event_is_memory(interval->event) &&
	       !profile_check_choice(interval, &options->choice, "", &ignored);
}

/* A long wait may go on in the next interval, which alone knows its waker and its length. */
static bool may_go_on(const struct profile_sample *sample)
{
	return sample->at_least >= SINGLE_WAIT_LENGTH;
}

void writer_take_interval(struct writer *writer, struct merger *merger, struct profile *interval,
			  const struct options *options)
{
	scoped_vec sample_vec ended = {};

	if (!can_fold(writer, interval, options)) {
		merger_add(merger, interval);
		return;
	}
	writer->period = writer->period ?: interval->period;
	writer->has_other_rate |= interval->period != writer->period;

	vec_append(&ended, interval->samples.items, interval->samples.count);
	vec_keep_if(sample, &ended, !may_go_on(*sample));
	vec_keep_if(sample, &interval->samples, may_go_on(*sample));
	merger_add(merger, interval);
	vec_for_each(context, &merger->sum->contexts)
		(*context)->taken = 0; /* that is counted below */

	interval->samples.count = interval->held.count = 0;
	vec_append(&interval->samples, ended.items, ended.count);
	writer_shape(interval, options);
	add_stacks(writer, interval, options);
	add_quality(writer, interval, options);
}

int writer_write(struct writer *writer, struct profile *profile, const struct options *options,
		 struct output *output, struct error *err)
{
	writer_shape(profile, options);
	if (writer->write_stacks) {
		add_stacks(writer, profile, options);
		writer->write_stacks(
			&(struct flame_data){ &writer->folded, writer->totals, profile }, options,
			output->stream);
	} else if (writer->write_profile(profile, options, output->stream, err)) {
		return -1;
	}
	return output_commit(output, err);
}

void writer_summarize(struct writer *writer, struct profile *profile, const struct options *options)
{
	if (profile->has_waits)
		profile_choose(profile, &(struct choice){ .event = EVENT_WALL });
	add_quality(writer, profile, options);
	summary_print(&writer->quality, profile->duration);
	if (event_is_memory(profile->event)) {
		summary_print_moments(profile);
	} else if (profile->has_held && options->choice.keeps_all) {
		profile_choose(profile, &(struct choice){ .memory = true });
		add_quality(writer, profile, options);
		summary_print_memory(&writer->quality);
	}
}
