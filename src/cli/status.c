#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/options.h"
#include "recorder/daemon.h"
#include "recorder/intervals.h"
#include "recorder/pin_directory.h"
#include "view/json_values.h"

struct status {
	struct archive archive;
	struct buffer options;
	pid_t daemon;
	struct daemon_report report;
	uint64_t age, count;
	struct interval sum;
};

static void status_deinit(struct status *status)
{
	archive_close(&status->archive);
	vec_free(&status->options);
}

static int read_status(struct status *status, const char *name, const char *parent,
		       struct error *err)
{
	scoped_vec interval_vec intervals = {};
	scoped_buffer settings = {};
	struct stat st;

	if (archive_open(&status->archive, name, parent, err))
		return -1;
	buffer_clear(&status->options);
	if (!archive_read(&status->archive, ARCHIVE_SETTINGS, &settings) &&
	    !fstatat(status->archive.fd, ARCHIVE_SETTINGS, &st, 0))
		status->age = MAX(time(NULL) - st.st_mtime, 0);
	for (size_t at = 0; at < settings.count; at += strlen(settings.items + at) + 1) {
		buffer_add(&status->options, " ", at > 0);
		text_add_printable(&status->options, settings.items + at);
	}

	status->daemon = archive_daemon_pid(&status->archive);
	if (!daemon_ask(&status->archive, &status->report, err))
		status->daemon = status->daemon ?: (pid_t)status->report.pid;
	else if (status->daemon)
		log_warning("%s", err->text);
	intervals_list(&status->archive, &intervals);
	status->count = intervals.count;
	vec_for_each(interval, &intervals) {
		status->sum.start = status->sum.start ?: interval->start;
		status->sum.end = interval->end;
		status->sum.samples += interval->samples;
		status->sum.lost += interval->lost;
		status->sum.size += interval->size;
	}
	return 0;
}

static void print_status(const struct status *status)
{
	const char *name = status->archive.name;
	char from[CLOCK_TEXT_SIZE], to[CLOCK_TEXT_SIZE];

	printf("%s\n  options  %s\n", name,
	       status->options.count ? status->options.items : "none: the whole machine");
	if (status->daemon)
		printf("  keeper   running, pid %d\n", status->daemon);
	else
		printf("  keeper   dead%s; `ctrprof start %s` goes on\n",
		       pin_directory_state(name) == PINS_NONE ? ""
							      : ", but the kernel still counts",
		       name);
	printf("  age      %luh %02lum %02lus\n", status->age / 3600, status->age / 60 % 60,
	       status->age % 60);
	printf("  size     %.1f KiB in %lu intervals, in %s\n", (double)status->sum.size / KIB,
	       status->count, status->archive.path);
	if (status->count)
		printf("  covers   %s to %s\n", clock_format(status->sum.start, from),
		       clock_format(status->sum.end, to));
	printf("  samples  %lu, and %lu lost\n", status->sum.samples, status->sum.lost);
	if (status->report.dropped)
		printf("  dropped  %lu intervals, because the disk is full\n",
		       status->report.dropped);
}

static struct json_object *json_of(const struct status *status)
{
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "name", json_text(status->archive.name));
	json_object_object_add(object, "options", json_text(status->options.items));
	json_object_object_add(object, "directory", json_text(status->archive.path));
	json_object_object_add(object, "running", json_object_new_boolean(status->daemon != 0));
	json_object_object_add(object, "pid",
			       status->daemon > 0 ? json_object_new_int(status->daemon) : NULL);
	json_object_object_add(object, "age_seconds", json_object_new_uint64(status->age));
	json_object_object_add(object, "bytes", json_object_new_uint64(status->sum.size));
	json_object_object_add(object, "intervals", json_object_new_uint64(status->count));
	json_object_object_add(object, "samples", json_object_new_uint64(status->sum.samples));
	json_object_object_add(object, "lost", json_object_new_uint64(status->sum.lost));
	json_object_object_add(object, "dropped_intervals",
			       status->daemon ? json_object_new_uint64(status->report.dropped)
					      : NULL);
	return object;
}

static int run(struct options *options, struct error *err)
{
	struct json_object *list = json_object_new_array();
	scoped_vec string_vec names = {};
	int result = 0;

	if (options->arguments.count)
		vec_push(&names, mem_strdup(options->arguments.items[0]));
	else
		archive_list_names(options->directory, &names);
	vec_for_each(entry, &names) {
		scoped_free char *name = (char *)*entry;
		scoped(status_deinit) struct status status = {};

		if (read_status(&status, name, options->directory, err)) {
			log_error("%s", err->text);
			result = 1;
		} else if (options->json) {
			json_object_array_add(list, json_of(&status));
		} else {
			print_status(&status);
		}
	}
	if (options->json)
		json_print_array(take_ptr(list), stdout);
	json_object_put(list);
	if (!names.count)
		log_note("there are no recorders: `ctrprof start NAME` starts one");
	return result;
}

const struct command status_command = {
	.name = "status",
	.arguments = "[NAME]",
	.most_arguments = 1,
	.names_recorder = true,
	.summary = "show recorders: selection, age, size, loss, and whether the daemon runs",
	.examples = "  sudo ctrprof status\n"
		    "  sudo ctrprof status node --json\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_JSON | OPTIONS_DIRECTORY,
	.run = run,
};
