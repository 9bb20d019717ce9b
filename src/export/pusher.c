#include "export/pusher.h"

#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "export/queue.h"

#define DEFAULT_INTERVAL (10 * SECOND)
#define DEFAULT_TIMEOUT (30 * SECOND)
#define LONGEST_RETRY_AFTER (15 * 60 * SECOND)
#define LONGEST_POLL SECOND
#define FLUSH_TIME (5 * SECOND)
#define ONCE_TRIES 4
/* Finding one bad series takes a few refusals in a row. Only more mean that the server is at fault.
 */
#define QUICK_REFUSALS 8
#define CAUTIOUS_INTERVALS 60

/* When to try again. Zeroed, it is due. */
struct retry {
	uint64_t due;
	unsigned int failures; /* in a row */
};

struct pusher {
	const struct pusher_options *options;
	uint64_t interval, max_age;
	struct progress progress;
	struct progress_file file;
	interval_vec stored;
	struct timespec listed; /* the store's time of change when that was listed */
	uint64_t listed_at;
	struct retry any, refused; /* for every request, and for LANE_REFUSED */
	unsigned int refusals;	   /* in a row, in the other lanes */
	enum lane last_lane;
	uint64_t cautious_until; /* it sends each series by itself */
	uint64_t deadline;	 /* 0 until it is told to quit */
	uint64_t told_missed;
	bool cannot_save;
};

static void pusher_deinit(struct pusher *pusher)
{
	progress_close(&pusher->file);
	progress_deinit(&pusher->progress);
	vec_free(&pusher->stored);
}

/* The delay doubles up to `longest`. Half of it is random, so that nodes do not return together. */
static void retry_later(struct retry *retry, uint64_t shortest, uint64_t longest)
{
	uint64_t delay = MIN(shortest << MIN(retry->failures, 8U), longest);

	retry->failures++;
	retry->due = clock_now() + delay - delay / 2000 * randombytes_uniform(1000);
}

/* Until `fd` is readable, which it returns, or until that time, or the deadline if that is sooner.
 */
static bool await(struct pusher *pusher, int fd, uint64_t until)
{
	struct pollfd fds[] = { { fd, POLLIN, 0 },
				{ pusher->deadline ? -1 : pusher->options->quit_fd, POLLIN, 0 } };

	poll(fds, ARRAY_SIZE(fds), clock_ms_until(MIN(until, pusher->deadline ?: until)));
	if (fds[1].revents)
		pusher->deadline = clock_now() + FLUSH_TIME;
	return fds[0].revents;
}

static bool is_out_of_time(const struct pusher *pusher)
{
	return pusher->deadline && clock_now() >= pusher->deadline;
}

/* ---- The cursor ---- */

/* On a full disk it goes on, and a restart repeats what was sent meanwhile. */
static void save(struct pusher *pusher)
{
	const struct archive *store = pusher->options->store;
	uint64_t missed = pusher->progress.missed - pusher->told_missed;
	struct error err;

	if (missed)
		log_warning("%lu intervals were not pushed: they were gone, damaged or too old",
			    missed);
	pusher->told_missed += missed;
	if (!store || archive_is_removed(store))
		return;

	bool has_failed = progress_save(&pusher->file, &pusher->progress, &err);

	if (has_failed && !pusher->cannot_save)
		log_warning("%s", err.text);
	pusher->cannot_save = has_failed;
}

static int open_cursor(struct pusher *pusher, struct error *err)
{
	const struct pusher_options *options = pusher->options;

	progress_close(&pusher->file);
	if (progress_open(&pusher->file, options->store, options->target->identity,
			  &pusher->progress, err))
		return -1;
	pusher->told_missed = pusher->progress.missed;
	pusher->listed_at = 0;
	save(pusher);
	return 0;
}

/* A recorder that is stopped and started again has a new directory. */
static int follow_store(struct pusher *pusher, struct error *err)
{
	struct archive *store = pusher->options->store, anew;
	struct error ignored;

	if (!archive_is_removed(store) ||
	    archive_open_path(&anew, store->name, store->path, &ignored))
		return 0;
	archive_close(store);
	*store = anew;
	return open_cursor(pusher, err);
}

/* Listing takes a system call for each interval, and a directory's time may be coarse. */
static void list_store(struct pusher *pusher)
{
	const struct archive *store = pusher->options->store;
	struct stat st = {};

	fstat(store->fd, &st);
	if (pusher->listed_at && !pusher->deadline &&
	    clock_now() < pusher->listed_at + pusher->interval &&
	    !memcmp(&st.st_mtim, &pusher->listed, sizeof(pusher->listed)))
		return;
	pusher->listed = st.st_mtim;
	pusher->listed_at = clock_now();
	pusher->stored.count = 0;

	uint64_t newest = intervals_list(store, &pusher->stored).number;

	if (newest)
		queue_match_store(&pusher->progress, &pusher->stored, newest);
}

static void plan(struct pusher *pusher)
{
	struct batching batching = { clock_read(CLOCK_REALTIME), pusher->interval, pusher->max_age,
				     pusher->options->once || pusher->deadline };
	struct progress *progress = &pusher->progress;

	queue_drop_expired(progress, &pusher->stored, &batching);
	if (!queue_find(progress, LANE_FRESH))
		queue_add_batch(progress, &pusher->stored, &batching);
}

/* A backlog is worked off from one listing. A run that is to end takes only the first. */
static int read_store(struct pusher *pusher, struct error *err)
{
	const struct progress *progress = &pusher->progress;

	if (pusher->listed_at)
		plan(pusher);
	if (!pusher->listed_at || (!pusher->options->once && !queue_find(progress, LANE_FRESH))) {
		if (follow_store(pusher, err))
			return -1;
		list_store(pusher);
		plan(pusher);
	}
	if (progress->missed != pusher->told_missed)
		save(pusher);
	return 0;
}

/* ---- Requests ---- */

static void note_error(struct pusher *pusher, const char *message)
{
	struct progress *progress = &pusher->progress;

	if (!pusher->options->once &&
	    (!progress->is_failing || strcmp(message, progress->error) != 0))
		log_warning("push to %s: %s", progress->target, message);
	snprintf(progress->error, sizeof(progress->error), "%s", message);
	progress->error_time = clock_read(CLOCK_REALTIME);
}

static void note_accepted(struct pusher *pusher, const struct delivery_report *report,
			  enum lane lane)
{
	struct progress *progress = &pusher->progress;

	if (lane == LANE_REFUSED)
		pusher->refused = (struct retry){};
	if (!report->bytes)
		return;
	if (report->rejected)
		note_error(pusher, report->message);
	else if (progress->is_failing && !pusher->options->once)
		log_note("push to %s works again", progress->target);
	log_detail("pushed %lu bytes", report->bytes);
	pusher->any = (struct retry){};
	pusher->refusals = 0;
	progress->is_failing = report->rejected;
	progress->requests++;
	progress->bytes += report->bytes;
	progress->rejected += report->rejected;
}

/* That a request is refused again says nothing new about the server, so it holds up no other. */
static void note_failed(struct pusher *pusher, const struct delivery_report *report, enum lane lane)
{
	uint64_t interval = pusher->interval, shortest = MIN(interval / 10, SECOND);

	note_error(pusher, report->message);
	pusher->progress.is_failing = true;
	pusher->progress.failures++;
	if (report->outcome == OUTCOME_REFUSED && lane == LANE_REFUSED)
		retry_later(&pusher->refused, shortest, 256 * shortest);
	else if (report->outcome != OUTCOME_REFUSED || ++pusher->refusals > QUICK_REFUSALS)
		retry_later(&pusher->any, shortest, 60 * shortest);
	/* What it has stored of a request would count twice. So after one such, there is no other.
	 */
	if (pusher->options->target->protocol->keeps_part && lane != LANE_REFUSED &&
	    (report->outcome == OUTCOME_REFUSED || report->status == 429))
		pusher->cautious_until = clock_now() + CAUTIOUS_INTERVALS * interval;
	if (report->retry_after)
		pusher->any.due = MAX(pusher->any.due,
				      clock_now() + MIN(report->retry_after, LONGEST_RETRY_AFTER));
}

/* Returns whether the batch goes on. */
static bool take_report(struct pusher *pusher, struct batch *batch, struct delivery_report *report)
{
	report->message[sizeof(report->message) - 1] = '\0';
	(report->outcome == OUTCOME_ACCEPTED ? note_accepted : note_failed)(pusher, report,
									    batch_lane(batch));

	bool goes_on = queue_settle(&pusher->progress, batch, report);

	save(pusher);
	return goes_on;
}

static void give_up(struct pusher *pusher, struct batch *batch, const char *why)
{
	struct delivery_report report = { .outcome = OUTCOME_UNAVAILABLE };

	snprintf(report.message, sizeof(report.message), "%.*s", PUSH_MESSAGE_SIZE - 1, why);
	take_report(pusher, batch, &report);
}

/* A batch that kills its process, as by running it out of memory, is treated as refused. */
static void take_reports(struct pusher *pusher, struct batch *batch, int reports)
{
	for (bool goes_on = true; goes_on && !is_out_of_time(pusher);) {
		struct delivery_report report;

		if (!await(pusher, reports, UINT64_MAX))
			continue;
		if (read(reports, &report, sizeof(report)) != sizeof(report))
			report = (struct delivery_report){ .outcome = OUTCOME_REFUSED,
							   .to = batch->to,
							   .message = "the sending process died" };
		goes_on = take_report(pusher, batch, &report);
	}
}

static int open_intervals(const struct pusher *pusher, const struct batch *batch, fd_vec *files,
			  struct error *err)
{
	const struct archive *store = pusher->options->store;

	for (size_t i = vec_rank(&pusher->stored, batch->first - 1);
	     store && i < vec_rank(&pusher->stored, batch->last); i++) {
		vec_push(files, interval_open(store, &pusher->stored.items[i]));
		if (vec_last(files) < 0)
			return error_errno(err, "open an interval in %s", store->path);
	}
	return 0;
}

static void send_batch(struct pusher *pusher, struct batch *batch)
{
	const struct pusher_options *options = pusher->options;
	scoped(fd_vec_close) fd_vec files = {};
	scoped_fd reports = -1;
	struct error err;

	pusher->last_lane = batch_lane(batch);
	if (open_intervals(pusher, batch, &files, &err)) {
		pusher->listed_at = 0;
		if (err.code != ENOENT) /* else it was pruned, as the next listing shows */
			give_up(pusher, batch, err.text);
		return;
	}

	struct delivery delivery = {
		.target = options->target,
		.grouping = options->grouping,
		.timeout = options->target->options->timeout ?: DEFAULT_TIMEOUT,
		.range = { batch->from, batch->to },
		.singly = clock_now() < pusher->cautious_until,
		.profile = options->profile,
		.files = files,
		.select = options->select,
		.data = options->data,
	};
	pid_t pid = target_refresh(options->target, pusher->any.failures, &err)
			    ? -1
			    : delivery_start(&delivery, &reports, &err);

	if (pid < 0) {
		give_up(pusher, batch, err.text);
		return;
	}
	take_reports(pusher, batch, reports);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* ---- The loop ---- */

/* NULL if none is due. Fresh batches and suspects take turns, so that neither blocks the other. */
static struct batch *due_batch(const struct pusher *pusher)
{
	const struct progress *progress = &pusher->progress;
	struct batch *fresh = queue_find(progress, LANE_FRESH);
	struct batch *suspect = queue_find(progress, LANE_SUSPECT);
	uint64_t now = clock_now();

	if (now < pusher->any.due)
		return NULL;
	if (fresh || suspect)
		return fresh && (!suspect || pusher->last_lane != LANE_FRESH) ? fresh : suspect;
	return now >= pusher->refused.due ? queue_find(progress, LANE_REFUSED) : NULL;
}

static bool is_finished(const struct pusher *pusher)
{
	const struct progress *progress = &pusher->progress;
	bool has_work = queue_find(progress, LANE_FRESH) || queue_find(progress, LANE_SUSPECT);

	if (pusher->deadline)
		return is_out_of_time(pusher) || !has_work || pusher->any.due >= pusher->deadline;
	return pusher->options->once &&
	       (!progress->batches.count || pusher->any.failures >= ONCE_TRIES ||
		(!has_work && pusher->refused.failures >= ONCE_TRIES));
}

static int conclude(const struct pusher *pusher, const struct progress *before, struct error *err)
{
	const struct progress *progress = &pusher->progress;
	char size[AMOUNT_TEXT_SIZE];

	if (!pusher->options->once)
		return 0;
	if (progress->batches.count || progress->rejected > before->rejected)
		return error_set(err, "not all was pushed to %s: %s", progress->target,
				 progress->failures > before->failures || !pusher->deadline
					 ? progress->error
					 : "it was interrupted");
	log_note("pushed %s to %s", profile_format_bytes(progress->bytes - before->bytes, size),
		 progress->target);
	return 0;
}

static int begin_profile(struct pusher *pusher, struct error *err)
{
	const struct profile *profile = pusher->options->profile;
	struct error why;

	if (series_check_profile(profile, &why))
		return error_set(err, "the input cannot be pushed: %s", why.text);
	if (pusher->max_age && profile->start_time + pusher->max_age < clock_read(CLOCK_REALTIME)) {
		error_format(err, 0, "the input is older than the server takes");
		error_hint(err, "if its limit has been raised, give that as --push-max-age");
		return -1;
	}
	pusher->progress.target = mem_strdup(pusher->options->target->identity);
	vec_push(&pusher->progress.batches, (struct batch){ .to = ALL_SERIES });
	return 0;
}

int pusher_run(const struct pusher_options *options, struct error *err)
{
	const struct push_options *given = options->target->options;
	scoped(pusher_deinit) struct pusher pusher = {
		.options = options,
		.interval = given->interval ?: DEFAULT_INTERVAL,
		.max_age = given->max_age ?: options->target->protocol->max_age,
	};

	if (sodium_init() < 0)
		return error_set(err, "there is no source of random numbers");
	if (options->store ? open_cursor(&pusher, err) : begin_profile(&pusher, err))
		return -1;
	if (options->store && !options->once)
		log_note("pushing recorder %s to %s", options->store->name, pusher.progress.target);

	for (struct progress before = pusher.progress;;) {
		if (options->store && read_store(&pusher, err))
			return -1;
		if (is_finished(&pusher))
			return conclude(&pusher, &before, err);

		struct batch *batch = due_batch(&pusher);

		if (batch)
			send_batch(&pusher, batch);
		else
			await(&pusher, -1, clock_now() + MIN(pusher.interval / 10, LONGEST_POLL));
	}
}
