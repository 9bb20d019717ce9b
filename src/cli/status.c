#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/options.h"
#include "export/progress.h"
#include "recorder/daemon.h"
#include "recorder/intervals.h"
#include "recorder/pin_directory.h"
#include "recorder/recorder.h"
#include "view/json_values.h"

struct status {
	struct recorder recorder;
	struct buffer options;
	struct daemon_report report;
	uint64_t age, count;
	struct interval sum;
	char *event; /* that `sum` counts */
	push_status_vec pushes;
};

static void status_deinit(struct status *status)
{
	recorder_deinit(&status->recorder);
	vec_free(&status->options);
	free(status->event);
	push_status_vec_deinit(&status->pushes);
}

/* The files that replaced a store say nothing about the recorder. */
static bool has_store(const struct recorder *recorder)
{
	return recorder->state == STORE_PRESENT || recorder->state == STORE_MOVED;
}

static int read_status(struct status *status, const char *name, const char *parent,
		       struct error *err)
{
	struct recorder *recorder = &status->recorder;
	const struct archive *archive = &recorder->archive;
	scoped_vec interval_vec intervals = {};
	scoped_vec string_vec words = {};
	scoped_buffer settings = {};

	if (recorder_find(recorder, name, parent, err))
		return -1;
	if (!has_store(recorder))
		return 0;
	buffer_clear(&status->options);
	if (!archive_read(archive, ARCHIVE_SETTINGS, &settings))
		status->age =
			MAX(time(NULL) - (time_t)(archive_settings_time(archive) / SECOND), 0);
	options_split_words(&settings, &words);
	for (const char **word = words.items; *word; word++) {
		buffer_add(&status->options, " ", word > words.items);
		text_add_printable(&status->options, *word);
	}

	push_status_list(archive, &status->pushes);
	if (!daemon_ask(archive, &status->report, err))
		recorder->daemon = recorder->daemon ?: (pid_t)status->report.pid;
	else if (recorder->daemon)
		log_warning("%s", err->text);
	intervals_list(archive, &intervals);
	status->count = intervals.count;
	if (intervals.count)
		status->event = intervals_event(archive, &vec_last(&intervals));
	vec_for_each(interval, &intervals) {
		status->sum.start = status->sum.start ?: interval->start;
		status->sum.end = interval->end;
		status->sum.samples += interval->samples;
		status->sum.lost += interval->lost;
		status->sum.size += interval->size;
	}
	return 0;
}

/* Scripts read this line, so its label stays "keeper". */
static void print_daemon(const struct recorder *recorder)
{
	const char *counting = pin_directory_state(recorder->name) == PINS_NONE
				       ? ""
				       : ", but the kernel still counts";

	if (recorder->daemon)
		printf("  keeper   running, pid %d\n", recorder->daemon);
	else if (has_store(recorder))
		printf("  keeper   dead%s; `ctrprof start %s` goes on\n", counting, recorder->name);
	else
		printf("  keeper   dead%s\n", counting);
}

static void print_store_problem(const struct recorder *recorder)
{
	scoped_free char *what = recorder_describe_store(recorder);
	scoped_buffer printable = {};

	text_add_printable(&printable, what);
	printf("  store    %s", printable.items);
	if (!has_store(recorder))
		printf("; nothing is being stored, and `ctrprof stop %s` ends the recorder",
		       recorder->name);
	putchar('\n');
}

static double seconds_of(uint64_t count)
{
	return clock_seconds(count * MICROSECOND);
}

static void print_amounts(const struct status *status)
{
	const struct interval *sum = &status->sum;

	if (event_is_time(status->event))
		printf("  waits    %.2f s, and %.2f s lost\n", seconds_of(sum->samples),
		       seconds_of(sum->lost));
	else if (!event_is_memory(status->event))
		printf("  samples  %lu%s%s, and %lu lost\n", sum->samples, status->event ? " " : "",
		       status->event ?: "", sum->lost);
}

static void print_push(const struct push_status *push)
{
	const struct progress *progress = &push->progress;
	char text[CLOCK_TEXT_SIZE], size[AMOUNT_TEXT_SIZE];

	printf("  push     %s\n           %s%.0f s behind, %s sent", progress->target,
	       push->is_running ? "" : "not running, ", clock_seconds(push->lag),
	       profile_format_bytes(progress->bytes, size));
	if (push->refused)
		printf(", %lu refused requests to retry", push->refused);
	if (progress->missed)
		printf(", %lu intervals missed", progress->missed);
	if (progress->rejected)
		printf(", %lu profiles dropped by the server", progress->rejected);
	putchar('\n');
	if (progress->error_time)
		printf("           %s at %s: %s\n",
		       progress->is_failing ? "failing" : "last failed",
		       clock_format(progress->error_time, text), progress->error);
}

static void print_status(const struct status *status)
{
	const struct recorder *recorder = &status->recorder;
	char from[CLOCK_TEXT_SIZE], to[CLOCK_TEXT_SIZE];

	printf("%s\n", recorder->name);
	if (has_store(recorder))
		printf("  options  %s\n",
		       status->options.count ? status->options.items : "none: the whole machine");
	print_daemon(recorder);
	if (recorder->state != STORE_PRESENT)
		print_store_problem(recorder);
	if (!has_store(recorder))
		return;
	printf("  age      %luh %02lum %02lus\n", status->age / 3600, status->age / 60 % 60,
	       status->age % 60);
	printf("  size     %.1f KiB in %lu intervals, in %s\n", (double)status->sum.size / KIB,
	       status->count, recorder->archive.path);
	if (status->count)
		printf("  covers   %s to %s\n", clock_format(status->sum.start, from),
		       clock_format(status->sum.end, to));
	print_amounts(status);
	if (status->report.dropped)
		printf("  dropped  %lu intervals, because the disk is full\n",
		       status->report.dropped);
	vec_for_each(push, &status->pushes)
		print_push(push);
}

static struct json_object *json_of_push(const struct push_status *push)
{
	const struct progress *progress = &push->progress;
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "target", json_text(progress->target));
	json_object_object_add(object, "cursor", json_text(push->path));
	json_object_object_add(object, "running",
			       push->is_running < 0 ? NULL
						    : json_object_new_boolean(push->is_running));
	json_object_object_add(object, "lag_seconds",
			       json_number_if(true, clock_seconds(push->lag)));
	json_object_object_add(object, "requests", json_object_new_uint64(progress->requests));
	json_object_object_add(object, "bytes", json_object_new_uint64(progress->bytes));
	json_object_object_add(object, "failures", json_object_new_uint64(progress->failures));
	json_object_object_add(object, "refused_requests", json_object_new_uint64(push->refused));
	json_object_object_add(object, "missed_intervals",
			       json_object_new_uint64(progress->missed));
	json_object_object_add(object, "rejected_profiles",
			       json_object_new_uint64(progress->rejected));
	json_object_object_add(object, "failing", json_object_new_boolean(progress->is_failing));
	json_object_object_add(object, "last_error",
			       json_text(progress->error_time ? progress->error : NULL));
	json_object_object_add(object, "last_error_time",
			       progress->error_time
				       ? json_object_new_uint64(progress->error_time / SECOND)
				       : NULL);
	return object;
}

static struct json_object *json_of(const struct status *status)
{
	const struct recorder *recorder = &status->recorder;
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "name", json_text(recorder->name));
	json_object_object_add(object, "options", json_text(status->options.items));
	json_object_object_add(
		object, "directory",
		json_text(has_store(recorder) ? recorder->archive.path : recorder->home));
	json_object_object_add(object, "store", json_text(recorder_state_name(recorder->state)));
	json_object_object_add(object, "running", json_object_new_boolean(recorder->daemon != 0));
	json_object_object_add(object, "pid",
			       recorder->daemon > 0 ? json_object_new_int(recorder->daemon) : NULL);
	json_object_object_add(object, "age_seconds", json_object_new_uint64(status->age));
	json_object_object_add(object, "bytes", json_object_new_uint64(status->sum.size));
	json_object_object_add(object, "intervals", json_object_new_uint64(status->count));
	json_object_object_add(object, "samples", json_object_new_uint64(status->sum.samples));
	json_object_object_add(object, "lost", json_object_new_uint64(status->sum.lost));
	json_object_object_add(object, "event",
			       json_text(status->count ? status->event ?: EVENT_CPU : NULL));
	json_object_object_add(
		object, "off_cpu_seconds",
		json_number_if(event_is_time(status->event), seconds_of(status->sum.samples)));
	json_object_object_add(
		object, "lost_seconds",
		json_number_if(event_is_time(status->event), seconds_of(status->sum.lost)));
	json_object_object_add(object, "dropped_intervals",
			       recorder->daemon ? json_object_new_uint64(status->report.dropped)
						: NULL);

	struct json_object *pushes = json_object_new_array();

	vec_for_each(push, &status->pushes)
		json_object_array_add(pushes, json_of_push(push));
	json_object_object_add(object, "push", pushes);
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
		recorder_list_names(options->directory, &names);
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
