#include <sys/ioctl.h>

#include "cli/session.h"
#include "cli/summary.h"
#include "view/listing.h"
#include "view/top_screen.h"
#include "view/top_text.h"

#define DEFAULT_INTERVAL (2 * SECOND)

static void write_table(const struct profile *profile, const struct options *options, FILE *out)
{
	struct winsize window = {};
	scoped_table table = {};

	table_init(&table, profile, &options->style, options->all);
	table_sort(&table, options->order, options->max_rows);
	ioctl(fileno(out), TIOCGWINSZ, &window);
	if (options->json)
		listing_print_json(&table, true, out);
	else
		top_print(&table, window.ws_col, out);
}

static int run_live(struct options *options, struct error *err)
{
	scoped_quality quality = {};
	scoped_session session;

	if (session_start(&session, options, &(struct output){}, true, err))
		return -1;

	struct profile_source source = capture_source(session.capture);
	struct top_options view = {
		.style = options->style,
		.order = options->order,
		.interval = options->duration ?: DEFAULT_INTERVAL,
		.max_rows = options->max_rows,
		.all = options->all,
		.quit_fd = session.signals,
	};
	uint64_t start = clock_now();

	if (top_screen_run(&source, &view, &quality, err))
		return -1;

	scoped_profile rest = capture_finish(session.capture);

	quality_add(&quality, rest);
	summary_print(&quality, clock_now() - start);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	if (options->once || options->json || options->command || options->output ||
	    !top_screen_is_possible())
		return session_run_once(options, DEFAULT_INTERVAL, true, write_table, err);
	return run_live(options, err);
}

const struct command top_command = {
	.name = "top",
	.summary = "a live table of containers and their hottest functions, every 2 s",
	.examples = "  sudo ctrprof top\n"
		    "  sudo ctrprof top --namespace shop --by pod\n"
		    "  sudo ctrprof top --once --json -d 5s\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_SAMPLING | OPTIONS_TABLE |
		       OPTIONS_TOP | OPTIONS_OUTPUT,
	.run = run,
};
