#include "view/report.h"

#include "cli/saving.h"

static int write_report(const struct profile *profile, const struct options *options, FILE *out,
			struct error *err)
{
	scoped_free char *subject = selection_describe(options);
	scoped_free char *source = selection_source_options(options);

	report_write(profile,
		     &(struct why_options){ options->style, source, options->range_options.items,
					    NULL, options->remote.reach },
		     subject, out);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_profile = write_report };

	session_want_everything(options);
	return saving_run_once(options, "html", FOR_TIMELINE, &writer, err);
}

const struct command report_command = {
	.name = "report",
	.summary = "sample for 10 s, and write one web page with findings, timelines and graphs",
	.examples = "  sudo ctrprof report --pod shop/web-7d9f -o web.html\n"
		    "  sudo ctrprof report --attach node --since 1h -o node.html\n"
		    "  ctrprof report -i incident.pb.gz -o incident.html\n",
	.option_sets = OPTIONS_OF_A_VIEW | OPTIONS_MIX,
	.run = run,
};
