#include "base/log.h"
#include "base/text.h"
#include "cli/stored.h"
#include "export/pusher.h"
#include "profile/filter.h"
#include "recorder/daemon.h"
#include "sandbox/confine.h"

static void select_samples(const void *data, struct profile **profile)
{
	const struct options *options = data;

	stored_filter(*profile, options);
	filter_split_tasks(*profile, &options->selector, &options->style.grouping);
}

static int push_files(struct options *options, struct pusher_options pusher, struct error *err)
{
	scoped_profile profile = stored_read_files(&options->inputs, &options->range,
						   &(struct choice){ .keeps_all = true }, err);

	if (!profile || stored_check_selection(profile, options, err))
		return -1;
	select_samples(options, &profile);
	pusher.profile = profile;
	pusher.once = true;
	return (pusher.quit_fd = session_catch_signals(err)) < 0 ? -1 : pusher_run(&pusher, err);
}

static int push_recorder(struct options *options, struct pusher_options pusher, struct error *err)
{
	scoped_archive store = {};
	struct daemon_report report;

	if (stored_open_store(&store, options, err) || confine_launcher(err))
		return -1;
	if (options->once && daemon_ask(&store, &report, err))
		log_warning("%s", err->text);
	pusher.store = &store;
	return (pusher.quit_fd = session_catch_signals(err)) < 0 ? -1 : pusher_run(&pusher, err);
}

/* Appends the selectors and --by, each after a space. */
static void describe_selection(const struct options *options, struct buffer *text)
{
	scoped_vec string_vec words = {};

	buffer_clear(text);
	options_split_words(&options->subset_words, &words);
	for (const char **word = words.items; *word; word++) {
		buffer_add_string(text, " ");
		text_add_printable(text, *word);
	}
}

static int run(struct options *options, struct error *err)
{
	scoped_buffer selection = {};
	scoped_target target = {};
	struct pusher_options pusher = { .target = &target,
					 .grouping = &options->style.grouping,
					 .select = select_samples,
					 .data = options,
					 .once = options->once };

	if (!options_are_for_stored(options)) {
		error_format(err, 0,
			     "push needs a recorder, as --attach NAME, or a file, as -i FILE");
		error_hint(err, "`ctrprof start NAME` takes the same options, to sample and push");
		return -EXIT_USAGE;
	}
	describe_selection(options, &selection);
	if (target_init(&target, &options->push, selection.items, err))
		return err->code ? -1 : -EXIT_USAGE;
	return (options->attach ? push_recorder : push_files)(options, pusher, err);
}

const struct command push_command = {
	.name = "push",
	.summary = "send a recorder's samples to Pyroscope or an OpenTelemetry collector",
	.examples =
		"  sudo ctrprof push --attach node --pyroscope http://pyroscope:4040\n"
		"  sudo ctrprof push --attach node --otlp https://otel:4318 --token-file token\n"
		"  ctrprof push -i incident.pb.gz --pyroscope http://localhost:4040\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_ATTACH | OPTIONS_DIRECTORY |
		       OPTIONS_PUSH | OPTIONS_PUSH_SOURCE,
	.run = run,
};
