#include "base/log.h"
#include "cli/options.h"
#include "recorder/daemon.h"
#include "recorder/pin_directory.h"

static int run(struct options *options, struct error *err)
{
	const char *name = options->arguments.items[0];
	scoped_archive archive = {};

	if (geteuid())
		return error_set(err, "only root can stop a recorder");
	/* Pins whose directory has been removed by hand must still be removable. */
	if (archive_open(&archive, name, options->directory, err) &&
	    (err->code != ENOENT || options->directory || pin_directory_state(name) == PINS_NONE))
		return -1;
	if (archive.path && (daemon_stop(&archive, err) || archive_lock(&archive, err)))
		return -1;

	/* Pins go by the name alone, and a newer recorder elsewhere may have taken it. */
	scoped_archive registered = {};
	bool pins_are_anothers = archive.path && !archive_open(&registered, name, NULL, err) &&
				 strcmp(registered.path, archive.path) != 0;

	if ((!pins_are_anothers && pin_directory_remove(name, err)) ||
	    (archive.path && archive_remove(&archive, err)))
		return -1;
	log_note("stopped recorder %s, and removed its samples", name);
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
