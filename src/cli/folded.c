#include "cli/session.h"

static int write_folded(const struct profile *profile, const struct options *options, FILE *out,
			struct error *err)
{
	scoped_folded folded = {};

	folded_init(&folded, profile, &options->style);
	folded_write(&folded, out);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	return session_run_once(options, DEFAULT_DURATION, FOR_STACKS, write_folded, err);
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
