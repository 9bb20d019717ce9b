#include "recorder/intervals.h"

#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "profile/input.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "profile/totals.h"

#define SUFFIX ".pb.gz"

/* NUMBER-START-END-SAMPLES-LOST, with times in milliseconds. Users keep these: never change it. */
static char *name_of(const struct interval *interval)
{
	return mem_printf("%010lu-%lu-%lu-%lu-%lu" SUFFIX, interval->number,
			  interval->start / MILLISECOND, interval->end / MILLISECOND,
			  interval->samples, interval->lost);
}

bool interval_parse(const char *file, struct interval *interval)
{
	uint64_t fields[5];
	char *rest = (char *)file;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(rest + (i && *rest), &rest, 10);
	*interval = (struct interval){
		fields[0], fields[1] * MILLISECOND, fields[2] * MILLISECOND, fields[3], fields[4], 0
	};

	scoped_free char *name = name_of(interval);

	return !strcmp(name, file);
}

int interval_open(const struct archive *archive, const struct interval *interval)
{
	scoped_free char *name = name_of(interval);

	return openat(archive->fd, name, O_RDONLY | O_CLOEXEC);
}

static void drop(const struct archive *archive, const struct interval *interval)
{
	scoped_free char *name = name_of(interval);

	unlinkat(archive->fd, name, 0);
}

/* What the last drain took. Its files may still be there, if it died while removing them. */
struct consumed {
	uint64_t first, last;
	struct interval newest; /* the next daemon continues its numbers and times */
};

static struct consumed read_consumed(const struct archive *archive)
{
	struct consumed consumed = {};
	uint64_t *fields[] = { &consumed.first, &consumed.last, &consumed.newest.number,
			       &consumed.newest.end };
	scoped_buffer text = {};
	char *rest = archive_read(archive, INTERVALS_CONSUMED, &text) ? "" : text.items;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = strtoull(rest, &rest, 10);
	return consumed;
}

static void list_files(const struct archive *archive, interval_vec *intervals)
{
	int fd = openat(archive->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped_dir files = fd >= 0 ? fdopendir(fd) : NULL;
	struct interval interval;
	struct stat st;

	for (struct dirent *entry; files && (entry = readdir(files));) {
		if (interval_parse(entry->d_name, &interval) &&
		    !fstatat(archive->fd, entry->d_name, &st, 0)) {
			interval.size = st.st_size;
			vec_push(intervals, interval);
		}
	}
	vec_sort(intervals, vec_compare_first_u64);
}

struct interval intervals_list(const struct archive *archive, interval_vec *intervals)
{
	scoped_vec interval_vec files = {};

	/*
	 * readdir() can miss a file that is added during the listing and still return a later one.
	 * So list twice, and accept only numbers up to the highest in the first listing.
	 */
	list_files(archive, &files);

	uint64_t settled = files.count ? vec_last(&files).number : 0;

	files.count = 0;
	list_files(archive, &files);

	struct consumed consumed = read_consumed(archive);

	vec_for_each(file, &files)
		if (file->number <= settled &&
		    (file->number < consumed.first || file->number > consumed.last))
			vec_push(intervals, *file);
	return files.count && vec_last(&files).number > consumed.newest.number ? vec_last(&files)
									       : consumed.newest;
}

static bool drop_oldest(const struct archive *archive)
{
	scoped_vec interval_vec files = {};

	list_files(archive, &files);
	if (files.count)
		drop(archive, files.items);
	return files.count;
}

int intervals_store(const struct archive *archive, uint64_t number, const struct profile *profile,
		    uint64_t *dropped, struct error *err)
{
	struct totals totals =
		event_is_memory(profile->event) ? (struct totals){} : totals_of(profile);
	scoped_buffer bytes = {};

	pprof_write(profile, &bytes);

	scoped_free char *name = name_of(&(struct interval){
		number, profile->start_time, profile->start_time + profile->duration,
		totals.samples, totals.lost, 0 });

	while (archive_write(archive, name, bytes.items, bytes.count)) {
		error_format(err, errno, "store an interval in %s", archive->path);
		++*dropped;
		if ((err->code != ENOSPC && err->code != EDQUOT) || !drop_oldest(archive))
			return -1;
	}
	return 0;
}

void intervals_prune(const struct archive *archive, uint64_t keep, uint64_t max_size)
{
	uint64_t now = clock_read(CLOCK_REALTIME), size = 0;
	scoped_vec interval_vec files = {};

	list_files(archive, &files);
	/* Always keep the newest: the next daemon continues from its number. */
	for (size_t i = files.count; i--;) {
		size += files.items[i].size;
		if (i + 1 < files.count && (size > max_size || files.items[i].end + keep < now))
			drop(archive, &files.items[i]);
	}
}

/* If the interval has been pruned, the error's code is ENOENT. */
static struct profile *read_interval(const struct archive *archive, const struct interval *interval,
				     struct error *err)
{
	scoped_fd fd = interval_open(archive, interval);

	return fd < 0 ? error_errno_null(err, "open it") : input_read(fd, archive->name, err);
}

char *intervals_event(const struct archive *archive, const struct interval *interval)
{
	struct error ignored;
	scoped_profile profile = read_interval(archive, interval, &ignored);

	return mem_strdup(profile ? profile->event : NULL);
}

struct reading {
	const struct archive *archive;
	const struct interval *interval;
	struct profile *profile;
	struct error err;
};

static void *run_reading(void *data)
{
	struct reading *reading = data;

	reading->profile = read_interval(reading->archive, reading->interval, &reading->err);
	return NULL;
}

static void add_interval(struct merger *merger, struct profile *profile, struct range range,
			 const struct interval_hook *hook)
{
	if (!profile)
		return;
	profile_cut(profile, range);
	hook->add(hook->data, merger, profile);
	profile_destroy(profile);
}

/* Reading and adding take about as long, so a thread reads each interval while the last is added.
 */
struct profile *intervals_load(const struct archive *archive, const interval_vec *intervals,
			       struct range range, const struct interval_hook *hook, bool *complete)
{
	scoped_merger merger = {};
	struct profile *last = NULL;

	vec_for_each(interval, intervals) {
		struct reading reading = { .archive = archive, .interval = interval };
		pthread_t thread;
		bool is_apart = last && !pthread_create(&thread, NULL, run_reading, &reading);

		add_interval(&merger, last, range, hook);
		if (is_apart)
			pthread_join(thread, NULL);
		else
			run_reading(&reading);
		if (!(last = reading.profile) && reading.err.code != ENOENT) {
			scoped_free char *name = name_of(interval);

			log_warning("%s/%s is left out: %s", archive->path, name, reading.err.text);
			*complete = false;
		}
	}
	add_interval(&merger, last, range, hook);
	return merger_finish(&merger);
}

static void drop_consumed(const struct archive *archive)
{
	struct consumed consumed = read_consumed(archive);
	scoped_vec interval_vec files = {};

	list_files(archive, &files);
	vec_for_each(file, &files)
		if (file->number >= consumed.first && file->number <= consumed.last)
			drop(archive, file);
}

int intervals_begin_drain(const struct archive *archive, struct error *err)
{
	/* Mode 0600, so that a reader cannot take the lock and block every drain. */
	scoped_fd turn =
		openat(archive->fd, INTERVALS_DRAIN_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (turn < 0 && errno == EACCES)
		return error_set(err,
				 "only root can drain recorder %s; leave out --drain to read it",
				 archive->name);
	if (turn < 0 || flock(turn, LOCK_EX))
		return error_errno(err, "lock %s", archive->path);
	drop_consumed(archive);
	return take_fd(&turn);
}

int intervals_consume(const struct archive *archive, const interval_vec *intervals,
		      struct error *err)
{
	if (!intervals->count)
		return 0;

	scoped_vec interval_vec all = {};
	struct interval newest = intervals_list(archive, &all);
	scoped_free char *text = mem_printf("%lu %lu %lu %lu\n", intervals->items[0].number,
					    vec_last(intervals).number, newest.number, newest.end);

	/* On a full disk, delete a drained interval to make room for the marker file. */
	for (size_t i = 0; archive_write(archive, INTERVALS_CONSUMED, text, strlen(text)); i++) {
		if ((errno != ENOSPC && errno != EDQUOT) || i == intervals->count)
			return error_errno(
				err,
				"the output is written, but it could not be marked as drained in %s",
				archive->path);
		drop(archive, &intervals->items[i]);
	}
	drop_consumed(archive);
	return 0;
}
