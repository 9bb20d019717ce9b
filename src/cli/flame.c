#include "view/flame.h"

#include "cli/saving.h"

static void write_flame(const struct flame_data *data, const struct options *options, FILE *out)
{
	scoped_free char *subject = selection_describe(options);

	flame_write_folded(data, subject, out);
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_stacks = write_flame };

	options->style.libraries = true;
	return saving_run_once(options, "svg", FOR_STACKS, &writer, err);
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
