#include "view/flame.h"

#include "cli/saving.h"
#include "cli/session.h"

static int write_flame(const struct profile *profile, const struct options *options, FILE *out,
		       struct error *err)
{
	scoped_free char *subject = selection_describe(options);

	flame_write(profile, &options->style, subject, out);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	scoped_free char *made_up =
		!options->output && isatty(STDOUT_FILENO) ? saving_unused_name() : NULL;

	options->output = made_up ?: options->output;

	int status = session_run_once(options, DEFAULT_DURATION, FOR_STACKS, write_flame, err);

	if (made_up && status >= 0)
		puts(made_up);
	return status;
}

const struct command flame_command = {
	.name = "flame",
	.summary = "sample for 10 s, and draw an interactive flame graph as SVG",
	.examples = "  sudo ctrprof flame --pod shop/web-7d9f\n"
		    "  sudo ctrprof flame --cgroup /kubepods/burstable -d 30s -o pods.svg\n"
		    "  sudo ctrprof flame --off-cpu --container db\n"
		    "  sudo ctrprof flame -F 999 -o job.svg -- ./job\n",
	.option_sets = OPTIONS_OF_A_VIEW,
	.run = run,
};
