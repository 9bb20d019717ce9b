#include "cli/saving.h"

#include <time.h>

#include "cli/output.h"
#include "view/flame.h"

/* The caller frees it. */
static char *unused_name(const char *type)
{
	time_t now = time(NULL);
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));

	char *name = mem_printf("ctrprof-%s.%s", stamp, type);

	for (int number = 2; !access(name, F_OK); number++) {
		free(name);
		name = mem_printf("ctrprof-%s-%d.%s", stamp, number, type);
	}
	return name;
}

int saving_run_once(struct options *options, const char *type, enum purpose purpose,
		    struct writer *writer, struct error *err)
{
	scoped_free char *made_up =
		!options->output && isatty(STDOUT_FILENO) ? unused_name(type) : NULL;

	options->output = made_up ?: options->output;

	int status = session_run_once(options, DEFAULT_DURATION, purpose, writer, err);

	if (made_up && status >= 0)
		puts(made_up);
	return status;
}

char *saving_write_flame(const struct profile *profile, const struct fold_style *style,
			 const char *subject, struct error *err)
{
	scoped_free char *name = unused_name("svg");
	scoped_output output = {};

	if (output_open(&output, name, err))
		return NULL;
	flame_write(profile, style, subject, output.stream);
	return output_commit(&output, err) ? NULL : take_ptr(name);
}
