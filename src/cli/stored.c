#include "cli/stored.h"

#include <signal.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "container/cgroup_option.h"
#include "profile/filter.h"
#include "profile/input.h"
#include "profile/merge.h"
#include "recorder/daemon.h"
#include "recorder/recorder.h"
#include "symbolize/stored.h"

#define FIRST_LIVE_SPAN (5 * SECOND)
/* A short wait is counted when it ends, so it may have begun in the interval before. */
#define INTERVAL_SPILL (100 * MILLISECOND)

static struct profile *read_file(const char *path, struct error *err)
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

void stored_filter(struct profile *profile, const struct options *options)
{
	scoped(stored_selector_deinit) struct stored_selector wanted =
		selector_for(profile, options);

	filter_by_all(profile, &wanted.selector);
}

void stored_select(struct profile **profile, const struct options *options)
{
	stored_filter(*profile, options);
	if (options_name_stored_frames(options)) {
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

/* Cuts a file to the range, and appends what it covered. */
static int cut_file(struct profile *profile, const char *path, const struct time_range *range,
		    range_vec *covered, struct error *err)
{
	if (!time_range_is_set(range))
		return 0;
	if (!profile->start_time)
		return error_set(err, "%s does not say when it was taken, so it has no time ranges",
				 path);
	profile_list_ranges(profile, covered);
	profile_cut(profile, time_range_resolve(range, profile_extent(profile)));
	if (profile->duration && profile->samples.count && !profile->has_times &&
	    !event_is_memory(profile->event))
		log_note("%s does not say when each sample was taken, so all of it is included",
			 path);
	return 0;
}

static int add_file(struct merger *merger, struct profile **file, const struct choice *choice,
		    struct error *err)
{
	if (merger->sum && folded_match_layouts(&merger->sum, file, err))
		return -1;

	struct profile *sum = merger->sum, *profile = *file;

	if (sum && (sum->has_waits != profile->has_waits || choice->memory)) {
		/* It takes time for all that the sum has, so it is not repeated for nothing. */
		if (!event_is_memory(sum->event) && (sum->has_waits || choice_is_of_memory(choice)))
			profile_choose(sum, choice);
		profile_choose(profile, choice);
	}
	if (sum &&
	    (profiles_check_alike(sum, profile, err) || profiles_match_decimals(sum, profile, err)))
		return -1;
	merger_add(merger, profile);
	return 0;
}

struct profile *stored_read_files(const string_vec *paths, const struct time_range *range,
				  const struct choice *choice, struct error *err)
{
	const char *source = paths->count == 1 ? paths->items[0] : "the input";
	scoped_vec range_vec covered = {};
	scoped_profile sum = NULL;
	scoped_merger merger = { .is_of_many_sources = true };
	uint64_t period = 0;

	vec_for_each(path, paths) {
		scoped_profile profile = read_file(*path, err);

		if (!profile || profile_check_choice(profile, choice, *path, err) ||
		    cut_file(profile, *path, range, &covered, err))
			return NULL;
		if (path != paths->items && profile->period && period && profile->period != period)
			log_note("%s has another sampling rate: counts are scaled to the highest",
				 *path);
		period = profile->period;
		if (paths->count == 1)
			sum = take_ptr(profile);
		else if (add_file(&merger, &profile, choice, err))
			return NULL;
	}
	sum = sum ?: merger_finish(&merger);
	if (time_range_is_set(range) && !sum->duration) {
		time_range_refuse(source, &covered, err);
		return NULL;
	}
	return take_ptr(sum);
}

/* Has the daemon end its interval first. */
static void list_intervals(const struct stored *stored, interval_vec *all)
{
	struct daemon_report report;
	struct error err;

	if (daemon_ask(&stored->archive, &report, &err))
		log_warning("%s", err.text);
	else if (report.dropped && !stored->newest)
		log_warning("a full disk has cost recorder %s %lu intervals", stored->archive.name,
			    report.dropped);
	intervals_list(&stored->archive, all);
}

static struct range resolve(const struct time_range *range, const interval_vec *all)
{
	return time_range_resolve(
		range,
		all->count ? (struct range){ all->items[0].start, vec_last(all).end } : ALL_TIME);
}

static void add_interval(void *data, struct merger *merger, struct profile *interval)
{
	struct stored *stored = data;
	scoped(stored_selector_deinit) struct stored_selector wanted =
		selector_for(interval, stored->options);

	filter_samples_early(interval, &wanted.selector);
	if (stored->writer)
		writer_take_interval(stored->writer, merger, interval, stored->options);
	else
		merger_add(merger, interval);
}

static struct profile *load(struct stored *stored, const interval_vec *intervals,
			    struct range range)
{
	struct interval_hook hook = { add_interval, stored };
	struct profile *profile =
		intervals_load(&stored->archive, intervals, range, &hook, &stored->complete);

	if (!stored->writer || !stored->writer->has_other_rate)
		return profile;
	/* Only a merge of all the samples can scale them. */
	profile_destroy(profile);
	writer_deinit(take_ptr(stored->writer));
	return intervals_load(&stored->archive, intervals, range, &hook, &stored->complete);
}

/* Reads whole intervals: those that overlap the range, and have not been read before. */
static struct profile *read_new(struct stored *stored, const struct time_range *wanted)
{
	scoped_vec interval_vec all = {};

	list_intervals(stored, &all);

	struct range range = resolve(wanted, &all);

	stored->read.count = 0;
	vec_for_each(interval, &all) {
		if (interval->start >= range.end)
			break;
		if (interval->number > stored->newest &&
		    (stored->read.count || interval->end > range.start))
			vec_push(&stored->read, *interval);
	}
	if (all.count)
		stored->newest = MAX(stored->newest, vec_last(&all).number);
	return load(stored, &stored->read, ALL_TIME);
}

static struct profile *read_range(struct stored *stored, const struct time_range *wanted,
				  struct error *err)
{
	scoped_free char *source = mem_printf("recorder %s", stored->archive.name);
	scoped_vec interval_vec all = {};
	scoped_vec interval_vec near = {};
	scoped_vec range_vec covered = {};
	bool overlaps = false;

	list_intervals(stored, &all);

	struct range range = resolve(wanted, &all);

	vec_for_each(interval, &all) {
		vec_push(&covered, (struct range){ interval->start, interval->end });
		overlaps |= range_overlap(vec_last(&covered), range) > 0;
		if (interval->end + INTERVAL_SPILL > range.start &&
		    interval->start - INTERVAL_SPILL < range.end)
			vec_push(&near, *interval);
	}
	if (!overlaps) {
		time_range_refuse(source, &covered, err);
		return NULL;
	}
	return load(stored, &near, range);
}

static bool follows_recorder(const struct options *options)
{
	return options->attach && !time_range_is_set(&options->range);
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

int stored_open_store(struct archive *archive, const struct options *options, struct error *err)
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

/* A drain consumes whole intervals, so it must return them whole. */
static struct profile *read_recorder(struct stored *stored, bool live, struct error *err)
{
	const struct options *options = stored->options;
	struct time_range recent = { .since.time = clock_read(CLOCK_REALTIME) - FIRST_LIVE_SPAN };

	if (stored_open_store(&stored->archive, options, err) ||
	    (options->drain &&
	     (stored->drain_turn = intervals_begin_drain(&stored->archive, err)) < 0))
		return NULL;

	scoped_profile profile = options->drain || follows_recorder(options)
					 ? read_new(stored, live ? &recent : &options->range)
					 : read_range(stored, &options->range, err);

	if (profile && profile_check_choice(profile, &options->choice, "the recorder", err))
		return NULL;
	return take_ptr(profile);
}

struct profile *stored_read_range(const struct options *options, const struct time_range *range,
				  struct error *err)
{
	scoped_stored stored = { .options = options, .drain_turn = -1 };

	if (stored_open_store(&stored.archive, options, err))
		return NULL;

	scoped_profile profile = read_range(&stored, range, err);

	if (profile && profile_check_choice(profile, &options->choice, "the recorder", err))
		return NULL;
	return take_ptr(profile);
}

int stored_open(struct stored *stored, const struct options *options, struct writer *writer,
		struct error *err)
{
	bool live = !writer && follows_recorder(options);

	*stored = (struct stored){
		.options = options, .writer = writer, .drain_turn = -1, .complete = true
	};
	stored->first = options->attach ? read_recorder(stored, live, err)
					: stored_read_files(&options->inputs, &options->range,
							    &options->choice, err);
	if (!stored->first ||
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

	if (!archive_is_removed(&stored->archive) ||
	    stored_open_store(&anew, stored->options, &ignored))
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
		stored->first = read_new(stored, &(struct time_range){});
		stored_select(&stored->first, stored->options);
	}
	return take_ptr(stored->first);
}

static struct profile *source_look_back(void *context, const struct time_range *range,
					struct error *err)
{
	const struct options *options = ((struct stored *)context)->options;
	struct profile *profile = stored_read_range(options, range, err);

	if (profile)
		stored_select(&profile, options);
	return profile;
}

struct profile_source stored_source(struct stored *stored)
{
	return (struct profile_source){ source_wait, source_take, stored, source_look_back };
}

static int check_drain_is_whole(const struct profile *profile, const struct choice *choice,
				struct error *err)
{
	bool has_all_kinds = event_is_wall(choice->event) || (choice->keeps_all && !choice->event);

	bool keeps_memory = !profile->has_held || event_is_memory(profile->event) ||
			    (choice->keeps_all && has_all_kinds && !choice_is_of_memory(choice));

	if ((has_all_kinds || !profile->has_waits) && choice->min_wait <= profile->min_wait &&
	    keeps_memory)
		return 0;
	error_format(err, 0,
		     "--drain would consume samples that this leaves out, so nothing is drained");
	error_hint(err, "%sdrain with `record`, and choose with -i",
		   keeps_memory ? "give --wall and no --min-wait; or " : "");
	return -1;
}

int stored_run_once(const struct options *options, struct writer *writer, struct error *err)
{
	scoped_output output = {};

	if (options->has_duration || options->frequency)
		log_warning("-d and -F are for live sampling, and are ignored%s",
			    options->attach ? ": select a time range with --since" : "");
	if (output_open(&output, options->output, err))
		return -1;

	scoped_stored stored;

	if (stored_open(&stored, options, writer, err))
		return -1;
	if (options->drain && !stored.complete) {
		error_format(err, 0, "an interval could not be read, so nothing is drained");
		error_hint(err, "move that file out of %s, or leave out --drain",
			   stored.archive.path);
		return -1;
	}
	if (options->drain && check_drain_is_whole(stored.first, &options->choice, err))
		return -1;
	signal(SIGPIPE, SIG_IGN);
	if (writer_write(writer, stored.first, options, &output, err))
		return -1;
	if (options->drain && (output_make_safe(&output, err) ||
			       intervals_consume(&stored.archive, &stored.read, err)))
		return -1;
	writer_summarize(writer, stored.first, options);
	return 0;
}
