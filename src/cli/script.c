#include "view/script.h"

#include "base/log.h"
#include "cli/session.h"

static int write_script(const struct profile *profile, const struct options *options, FILE *out,
			struct error *err)
{
	if (profile->start_time && !profile->has_times && profile->samples.count)
		log_note(
			"the input does not say when each sample was taken, so they are spread over it at random");
	return script_write(profile, &options->style, out, err);
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_profile = write_script };

	return session_run_once(options, DEFAULT_DURATION, FOR_TIMELINE, &writer, err);
}

const struct command script_command = {
	.name = "script",
	.summary = "print each sample with its time, in the format of `perf script`",
	.examples = "  sudo ctrprof script --pod shop/web-7d9f > web.perf.txt\n"
		    "  ctrprof script -i node.pb.gz --since +2.5s --until +4s\n",
	.option_sets = OPTIONS_OF_A_VIEW,
	.run = run,
};
