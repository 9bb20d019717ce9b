#include "base/log.h"
#include "cli/options.h"
#include "recorder/recorder.h"

static int run(struct options *options, struct error *err)
{
	const char *name = options->arguments.items[0];
	scoped_recorder recorder = {};

	if (geteuid())
		return error_set(err, "only root can stop a recorder");
	if (recorder_find(&recorder, name, options->directory, err) ||
	    recorder_stop(&recorder, err))
		return -1;

	scoped_free char *what = recorder_describe_store(&recorder);

	if (recorder.state == STORE_PRESENT)
		log_note("stopped recorder %s, and removed its samples", name);
	else
		log_note("stopped recorder %s; its store %s%s", name, what,
			 recorder.state == STORE_REMOVED ? "" : ", and no files were removed");
	return 0;
}

const struct command stop_command = {
	.name = "stop",
	.arguments = "NAME",
	.least_arguments = 1,
	.most_arguments = 1,
	.names_recorder = true,
	.summary = "end a recorder, and remove it with all that it stored",
	.examples = "  sudo ctrprof record --attach node -o last.pb.gz && sudo ctrprof stop node\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_DIRECTORY,
	.run = run,
};
