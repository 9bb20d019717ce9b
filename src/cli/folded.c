#include "cli/session.h"

static void write_folded(const struct flame_data *data, const struct options *options, FILE *out)
{
	folded_write(data->folded, out);
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_stacks = write_folded };

	return session_run_once(options, DEFAULT_DURATION, FOR_STACKS, &writer, err);
}

const struct command folded_command = {
	.name = "folded",
	.summary = "sample for 10 s, and print one line for each stack",
	.examples = "  sudo ctrprof folded > out.txt\n"
		    "  sudo ctrprof folded --container web -d 30s --lines\n"
		    "  sudo ctrprof folded -F 999 -o build.txt -- make -j8\n",
	.option_sets = OPTIONS_OF_A_VIEW,
	.run = run,
};
