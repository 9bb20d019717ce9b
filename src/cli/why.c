#include "base/log.h"
#include "cli/session.h"
#include "view/why_text.h"

static int write_why(const struct profile *profile, const struct options *options, FILE *out,
		     struct error *err)
{
	scoped_free char *source = selection_source_options(options);
	scoped_buffer gaps = {};
	scoped_why why = {};

	if (why_check_profile(profile, err))
		return -1;
	why_init(&why, profile,
		 &(struct why_options){ options->style, source, options->range_options.items, NULL,
					options->remote.reach });
	if (!options->json) {
		why_print(&why, out);
		return 0;
	}
	why_print_json(&why, out);
	why_describe_gaps(&why, &gaps);
	if (gaps.count)
		log_note("%s", gaps.items);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_profile = write_why };

	session_want_everything(options);
	return session_run_once(options, DEFAULT_DURATION, FOR_TIMELINE, &writer, err);
}

const struct command why_command = {
	.name = "why",
	.summary = "sample for 10 s, and say in plain words why containers are slow or killed",
	.examples = "  sudo ctrprof why --pod shop/web-7d9f\n"
		    "  sudo ctrprof why --attach node --since 10m\n"
		    "  ctrprof why -i incident.pb.gz --json\n",
	.option_sets = (OPTIONS_OF_A_VIEW & ~OPTIONS_STYLE) | OPTIONS_JSON | OPTIONS_MIX,
	.run = run,
};
