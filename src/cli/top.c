#include <sys/ioctl.h>

#include "analysis/places.h"
#include "cli/explain.h"
#include "cli/saving.h"
#include "cli/stored.h"
#include "cli/summary.h"
#include "view/listing.h"
#include "view/terminal.h"
#include "view/top_screen.h"
#include "view/top_text.h"

#define DEFAULT_INTERVAL (2 * SECOND)
#define FIRST_INTERVAL (100 * MILLISECOND)
/* `y` explains the waits at hand, and so needs enough of them from the first table on. */
#define FIRST_INTERVAL_OF_EVENTS (500 * MILLISECOND)

static int write_table(const struct profile *profile, const struct options *options, FILE *out,
		       struct error *err)
{
	struct winsize window = {};
	scoped_table table = {};

	table_init(&table, profile, &options->style, options->all);
	table_sort(&table, options->order, options->max_rows);
	places_add_to_table(&table, profile, &options->style);
	ioctl(fileno(out), TIOCGWINSZ, &window);
	if (!options->json) {
		top_print(&table, window.ws_col, out);
		return 0;
	}

	scoped_quality quality = { .grouping = options->style.grouping };

	quality_add(&quality, profile);
	listing_print_json(&table, &quality, out);
	return 0;
}

static uint64_t first_interval_for(const struct options *options)
{
	if (options_are_for_stored(options))
		return 0;
	return choice_event(&options->choice) || options->event ? FIRST_INTERVAL_OF_EVENTS
								: FIRST_INTERVAL;
}

static int show(const struct profile_source *source, const struct options *options, int quit_fd,
		struct quality *quality, struct error *err)
{
	scoped_free char *subject = selection_describe(options);
	scoped_free char *stored = selection_source_options(options);
	struct top_options view = {
		.choice = options->choice,
		.style = options->style,
		.order = options->order,
		.interval = options->duration ?: DEFAULT_INTERVAL,
		.first_interval = first_interval_for(options),
		.max_rows = options->max_rows,
		.all = options->all,
		.quit_fd = quit_fd,
		.subject = subject,
		.save = saving_write_flame,
		.source = stored,
		.cluster = options->remote.reach,
		.explain = options_are_for_stored(options) ? NULL : explain_start,
		.explain_data = options,
	};

	return top_screen_run(source, &view, quality, err);
}

static int run_stored(struct options *options, struct error *err)
{
	scoped_quality quality = { .grouping = options->style.grouping };
	scoped_stored stored;

	if (stored_open(&stored, options, NULL, err))
		return -1;

	struct profile_source source = stored_source(&stored);
	int signals = session_catch_signals(err);

	if (signals < 0 || show(&source, options, signals, &quality, err))
		return -1;
	summary_print(&quality, 0);
	return 0;
}

static int run_live(struct options *options, struct error *err)
{
	scoped_quality quality = { .grouping = options->style.grouping };
	scoped_session session = {};

	if (session_start(&session, options, FOR_TABLE, NULL, err))
		return -1;

	struct profile_source source = capture_source(session.capture);
	uint64_t start = clock_now();

	if (show(&source, options, session.signals, &quality, err))
		return -1;

	scoped_profile rest = capture_finish(session.capture);

	writer_shape(rest, options);
	quality_add(&quality, rest);
	summary_print(&quality, clock_now() - start);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_profile = write_table };

	if (options->once || options->json || options->command || options->output ||
	    options->drain || !terminal_is_usable())
		return session_run_once(options, DEFAULT_INTERVAL, FOR_TABLE, &writer, err);
	return options_are_for_stored(options) ? run_stored(options, err) : run_live(options, err);
}

const struct command top_command = {
	.name = "top",
	.summary = "a live table of containers and their hottest functions, every 2 s",
	.examples = "  sudo ctrprof top\n"
		    "  sudo ctrprof top --namespace shop --by pod\n"
		    "  sudo ctrprof top --off-cpu --pod 'shop/web-*'\n"
		    "  sudo ctrprof top --once --json -d 5s\n",
	.option_sets = OPTIONS_OF_A_VIEW | OPTIONS_JSON | OPTIONS_ALL | OPTIONS_TOP | OPTIONS_ROWS,
	.run = run,
};
