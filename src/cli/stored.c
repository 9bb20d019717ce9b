#include "cli/stored.h"

#include <signal.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/summary.h"
#include "container/cgroup_option.h"
#include "profile/filter.h"
#include "profile/input.h"
#include "profile/merge.h"
#include "recorder/daemon.h"
#include "recorder/recorder.h"
#include "symbolize/stored.h"

#define FIRST_LIVE_SPAN (5 * SECOND)

struct profile *stored_read_file(const char *path, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");
	scoped_fd fd =
		is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : fs_open(O_RDONLY, "%s", path);
	struct error cause;

	if (fd < 0)
		return error_errno_null(err, "cannot read %s", path);
	return input_read(fd, is_stdin ? "stdin" : text_basename(path), &cause)
		       ?: error_set_null(err, "cannot read %s: %s",
					 is_stdin ? "standard input" : path, cause.text);
}

/* The options' selector, with --cgroup arguments resolved against a profile's paths. */
struct stored_selector {
	struct selector selector;
	struct interner paths;
};

static void stored_selector_deinit(struct stored_selector *stored)
{
	vec_free(&stored->selector.cgroups);
	interner_deinit(&stored->paths);
}

static struct stored_selector selector_for(const struct profile *profile,
					   const struct options *options)
{
	struct stored_selector stored = { .selector = options->selector };

	stored.selector.cgroups = (string_vec){};
	cgroup_options_among(profile, &options->cgroup_arguments, &stored.paths,
			     &stored.selector.cgroups);
	return stored;
}

int stored_check_selection(const struct profile *profile, const struct options *options,
			   struct error *err)
{
	scoped(stored_selector_deinit) struct stored_selector wanted =
		selector_for(profile, options);

	return options->wait ? 0 : filter_check_all(profile, &wanted.selector, err);
}

void stored_select(struct profile **profile, const struct options *options)
{
	scoped(stored_selector_deinit) struct stored_selector wanted =
		selector_for(*profile, options);

	filter_by_all(*profile, &wanted.selector);
	if (options->debug_directories.count || getenv("DEBUGINFOD_URLS")) {
		struct error err;
		struct profile *named = symbolize_stored(*profile, &options->debug_directories,
							 options->tuning, &err);

		if (!named) {
			log_warning("no debug files are read: %s", err.text);
			return;
		}
		profile_destroy(*profile);
		*profile = named;
	}
}

static struct profile *read_files(const string_vec *paths, struct error *err)
{
	scoped_merger merger = {};
	uint64_t period = 0;

	vec_for_each(path, paths) {
		scoped_profile profile = stored_read_file(*path, err);

		if (!profile || paths->count == 1)
			return take_ptr(profile);
		if (merger.sum && (profiles_check_alike(merger.sum, profile, err) ||
				   profiles_match_decimals(merger.sum, profile, err)))
			return NULL;
		if (path != paths->items && profile->period && period && profile->period != period)
			log_note("%s has another sampling rate: counts are scaled to the highest",
				 *path);
		period = profile->period;
		merger_add(&merger, profile);
	}
	return merger_finish(&merger);
}

/* Intervals are never split: any that overlaps the time range is included. */
static struct profile *read_recorder(struct stored *stored, uint64_t since, uint64_t until)
{
	scoped_vec interval_vec all = {};
	struct daemon_report report;
	struct error err;

	if (daemon_ask(&stored->archive, &report, &err))
		log_warning("%s", err.text);
	else if (report.dropped && !stored->newest)
		log_warning("a full disk has cost recorder %s %lu intervals", stored->archive.name,
			    report.dropped);
	intervals_list(&stored->archive, &all);
	stored->read.count = 0;
	vec_for_each(interval, &all) {
		if (until && interval->start >= until)
			break;
		if (interval->number > stored->newest &&
		    (stored->read.count || interval->end > since))
			vec_push(&stored->read, *interval);
	}
	if (all.count)
		stored->newest = MAX(stored->newest, vec_last(&all).number);
	return intervals_load(&stored->archive, &stored->read, &stored->complete);
}

static bool follows_recorder(const struct options *options)
{
	return options->attach && !options->since && !options->until;
}

/* A stored profile has one event. Asking for another is an error, and is not ignored. */
static int check_event(const struct profile *profile, const struct options *options,
		       struct error *err)
{
	const char *stored = profile->event ?: event_cpu_clock.name;

	if (!options->event || !profile->samples.count || !strcmp(options->event->name, stored))
		return 0;
	error_format(err, 0, "%s counts %s, not %s", options->attach ? "the recorder" : "the input",
		     stored, options->event->name);
	error_hint(err,
		   "--off-cpu and -e choose what is sampled: give them to `record` or `start`");
	return -1;
}

/* Checks only names: a recent profile lists idle containers, but not idle cgroups or pids. */
static int check_live_selection(const struct profile *recent, const struct options *options,
				struct error *err)
{
	if (options->wait || !recent->duration ||
	    !filter_check_names(recent, &options->selector, err))
		return 0;
	error_hint(err, "if it is yet to start, add --wait");
	return -1;
}

static int open_store(struct archive *archive, const struct options *options, struct error *err)
{
	scoped_recorder recorder = {};

	if (recorder_find(&recorder, options->attach, options->directory, err))
		return -1;
	if (recorder.archive.path)
		return archive_open_path(archive, recorder.name, recorder.archive.path, err);

	scoped_free char *what = recorder_describe_store(&recorder);

	error_format(err, 0, "the store of recorder %s %s", recorder.name, what);
	error_hint(err, "run `ctrprof stop %s`, and start it again", recorder.name);
	return -1;
}

int stored_open(struct stored *stored, const struct options *options, bool live, struct error *err)
{
	*stored = (struct stored){ .options = options, .drain_turn = -1, .complete = true };
	live &= follows_recorder(options);
	if (options->attach) {
		if (open_store(&stored->archive, options, err) ||
		    (options->drain &&
		     (stored->drain_turn = intervals_begin_drain(&stored->archive, err)) < 0))
			return -1;
		stored->first = read_recorder(stored,
					      live ? clock_read(CLOCK_REALTIME) - FIRST_LIVE_SPAN
						   : options->since,
					      options->until);
	} else if (!(stored->first = read_files(&options->inputs, err))) {
		return -1;
	}
	if (check_event(stored->first, options, err) ||
	    (live ? check_live_selection : stored_check_selection)(stored->first, options, err))
		return -1;
	stored_select(&stored->first, options);
	return 0;
}

void stored_close(struct stored *stored)
{
	profile_destroy(take_ptr(stored->first));
	fd_close(&stored->drain_turn);
	archive_close(&stored->archive);
	vec_free(&stored->read);
}

static bool source_wait(void *stored, struct pollfd *fds, size_t count, uint64_t deadline)
{
	for (size_t i = 0; i < count; i++)
		fds[i].revents = 0;
	return poll(fds, count, clock_ms_until(deadline)) > 0;
}

/* A recorder that is stopped and started again has a new directory. */
static void reopen_if_replaced(struct stored *stored)
{
	struct archive anew = {};
	struct error ignored;

	if (!archive_is_removed(&stored->archive) || open_store(&anew, stored->options, &ignored))
		return;
	archive_close(&stored->archive);
	stored->archive = anew;
	stored->newest = 0;
}

static struct profile *source_take(void *context)
{
	struct stored *stored = context;

	if (!stored->first && follows_recorder(stored->options)) {
		reopen_if_replaced(stored);
		stored->first = read_recorder(stored, 0, 0);
		stored_select(&stored->first, stored->options);
	}
	return take_ptr(stored->first);
}

struct profile_source stored_source(struct stored *stored)
{
	return (struct profile_source){ source_wait, source_take, stored };
}

int stored_run_once(const struct options *options, profile_writer *write, struct error *err)
{
	scoped_output output = {};

	if (options->has_duration || options->frequency)
		log_warning("-d and -F are for live sampling, and are ignored%s",
			    options->attach ? ": select a time range with --since" : "");
	if (output_open(&output, options->output, err))
		return -1;

	scoped_stored stored;
	scoped_quality quality = { .grouping = options->style.grouping };

	if (stored_open(&stored, options, false, err))
		return -1;
	if (options->drain && !stored.complete) {
		error_format(err, 0, "an interval could not be read, so nothing is drained");
		error_hint(err, "move that file out of %s, or leave out --drain",
			   stored.archive.path);
		return -1;
	}
	signal(SIGPIPE, SIG_IGN);
	write(stored.first, options, output.stream);
	if (output_commit(&output, err))
		return -1;
	if (options->drain && (output_make_safe(&output, err) ||
			       intervals_consume(&stored.archive, &stored.read, err)))
		return -1;
	quality_add(&quality, stored.first);
	summary_print(&quality, stored.first->duration);
	return 0;
}
