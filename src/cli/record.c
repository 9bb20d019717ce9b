#include "cli/session.h"
#include "profile/pprof.h"

static int write_recording(const struct profile *profile, const struct options *options, FILE *out,
			   struct error *err)
{
	scoped_buffer bytes = {};

	pprof_write(profile, &bytes);
	fwrite(bytes.items, 1, bytes.count, out);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	scoped_writer writer = { .write_profile = write_recording };

	if (output_check_binary(options->output, err))
		return -EXIT_USAGE;
	options->choice.keeps_all = options->writes_recording = true;
	return session_run_once(options, DEFAULT_DURATION, FOR_RECORDING, &writer, err);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample for 10 s, and write a pprof file that any machine can read",
	.examples = "  sudo ctrprof record --namespace shop -d 1m -o shop.pb.gz\n"
		    "  ctrprof flame -i shop.pb.gz --pod 'web-*'\n"
		    "  ctrprof record -i node1.pb.gz -i node2.pb.gz -o all.pb.gz\n",
	.option_sets = (OPTIONS_OF_A_VIEW & ~OPTIONS_STYLE) | OPTIONS_MIX | OPTIONS_RECORD,
	.run = run,
};
