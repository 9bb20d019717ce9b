#include "server/builder.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "profile/filter.h"
#include "profile/pprof.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define LONGEST_INTERVAL (5 * SECOND)
#define UNHEALTHY_AFTER (60 * SECOND)

struct builder {
	int link;
	/* A pipe holds at least 512 pointers, which is more than there can be jobs. */
	int submitted[2], finished[2];
	_Atomic uint64_t last_good; /* when an interval last covered any time */
	uint64_t asked_at;	    /* when the last interval was asked for */
	uint64_t received_at;	    /* when it arrived, so it had ended by then */
	uint64_t newest_began;	    /* the newest of the recent profiles */
	VEC(struct job *) jobs;
	struct server_state state;
};

void job_destroy(struct job *job)
{
	query_deinit(&job->query);
	merger_deinit(&job->merger);
	free(job->body);
	free(job);
}

static void pass_job(int pipe, struct job *job)
{
	atomic_thread_fence(memory_order_release);
	fs_write_all(pipe, &job, sizeof(job));
}

/* NULL if the pipe is empty. */
static struct job *receive_job(int pipe)
{
	struct job *job;

	if (read(pipe, &job, sizeof(job)) != sizeof(job))
		return NULL;
	atomic_thread_fence(memory_order_acquire);
	return job;
}

/* The sampling process closes the link to end this one. */
static void read_link(int link, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = read(link, (char *)bytes + done, size - done);

		if (got > 0)
			done += got;
		else if (!got || errno != EINTR)
			_exit(0);
	}
}

/* Returns the answer's bytes, with a NUL after them. */
static char *ask_for_bytes(struct builder *builder, const struct link_request *request,
			   struct link_answer *head)
{
	if (fs_write_all(builder->link, request, sizeof(*request)))
		_exit(0);
	read_link(builder->link, head, sizeof(*head));

	char *bytes = mem_zalloc(head->size + 1);

	read_link(builder->link, bytes, head->size);
	return bytes;
}

static struct profile *ask(struct builder *builder, const struct link_request *request,
			   struct error *err)
{
	struct link_answer head;
	scoped_free char *bytes = ask_for_bytes(builder, request, &head);

	return head.is_error ? error_set_null(err, "%s", bytes)
			     : pprof_read(bytes, head.size, "", err);
}

/* Asks the sampling process to end the current interval, and waits for its profile. */
static struct profile *fetch_interval(struct builder *builder)
{
	struct error err;

	builder->asked_at = clock_now();

	struct profile *interval = ask(builder, &(struct link_request){}, &err);

	builder->received_at = clock_now();
	if (!interval)
		log_warning("a profile is lost: %s", err.text);
	return interval ?: profile_create();
}

static void refuse(struct job *job, int status, const char *message)
{
	job->status = status;
	job->body = mem_strdup(message);
	job->size = strlen(message);
}

static void render(struct builder *builder, struct job *job)
{
	scoped_profile profile = merger_finish(&job->merger);
	struct error err;

	/* A scraper would store an empty profile as an idle machine. */
	if (job->route->seconds && !profile->duration) {
		refuse(job, HTTP_SERVUNAVAIL, "no samples are coming");
		return;
	}

	if (query_apply(&job->query, profile, &err) ||
	    (job->route->check && job->route->check(profile, &err))) {
		refuse(job, HTTP_BADREQUEST, err.text);
		return;
	}

	if (job->route->shows_pushes) {
		free(builder->state.pushes);
		builder->state.pushes =
			ask_for_bytes(builder, &(struct link_request){ .is_for_pushes = true },
				      &(struct link_answer){});
	}

	FILE *out = open_memstream(&job->body, &job->size);

	if (out)
		job->route->write(&builder->state, &job->query, profile, out);
	job->status = HTTP_OK;
	if (!out || fclose(out)) {
		free(job->body);
		refuse(job, HTTP_SERVUNAVAIL, "out of memory");
	}
}

static bool is_named_by_query(void *query, const struct profile_context *context)
{
	return selector_accepts_names(&((struct query *)query)->selector, context);
}

/*
 * A job's first interval began before the request, so its samples are left out. It only shows which
 * containers exist.
 */
static void start_profile(struct job *job, const struct profile *interval, uint64_t now)
{
	struct error err;

	if (!job->query.wait && interval->duration &&
	    filter_check_names(interval, &job->query.selector, &err)) {
		error_hint(&err, "if it is yet to start, add wait=1");
		refuse(job, HTTP_NOTFOUND, err.text);
		return;
	}
	if (profile_check_choice(interval, &job->query.choice, "this server", &err)) {
		refuse(job, HTTP_BADREQUEST, err.text);
		return;
	}
	job->has_started = true;
	job->due = now + job->query.seconds * SECOND;
	job->merger = (struct merger){ .admits = is_named_by_query, .data = &job->query };
}

static void look_back(struct builder *builder, struct job *job)
{
	const struct time_range *range = &job->query.range;
	struct link_request request = { range->since.time, range->until.time,
					range->since.is_offset, range->until.is_offset, false };
	struct error err;
	scoped_profile profile = ask(builder, &request, &err);

	if (!profile ||
	    (!job->query.wait && filter_check_names(profile, &job->query.selector, &err))) {
		refuse(job, HTTP_NOTFOUND, err.text);
		return;
	}
	job->merger = (struct merger){ .admits = is_named_by_query, .data = &job->query };
	merger_add(&job->merger, profile);
	render(builder, job);
}

/* Sets the job's status once it is finished. */
static void advance(struct builder *builder, struct job *job, const struct profile *interval)
{
	if (!job->route->seconds) {
		render(builder, job);
	} else if (job->connection && connection_is_abandoned(job->connection)) {
		refuse(job, HTTP_SERVUNAVAIL, "the client has closed its side");
	} else if (time_range_is_set(&job->query.range)) {
		look_back(builder, job);
	} else if (!job->has_started) {
		start_profile(job, interval, builder->received_at);
	} else {
		merger_add(&job->merger, interval);
		if (job->due <= builder->asked_at)
			render(builder, job);
	}
}

/* Each request ends an interval. Short ones are joined, or requests would shorten the window. */
static void add_to_recent(struct builder *builder, const struct profile *interval)
{
	struct window *recent = &builder->state.recent;

	if (recent->count && builder->asked_at - builder->newest_began < LONGEST_INTERVAL) {
		window_join(recent, interval);
		return;
	}
	builder->newest_began = builder->asked_at;
	window_add(recent, profile_copy(interval));
}

static void process_interval(struct builder *builder)
{
	scoped_profile interval = fetch_interval(builder);
	size_t kept = 0;

	if (interval->duration)
		builder->last_good = builder->received_at;
	metrics_add(&builder->state.metrics, interval);
	add_to_recent(builder, interval);

	vec_for_each(entry, &builder->jobs) {
		struct job *job = *entry;

		advance(builder, job, interval);
		/* Time spent on jobs is not time in which the sampler failed to deliver. */
		if (interval->duration)
			builder->last_good = clock_now();
		if (job->status) {
			merger_deinit(&job->merger);
			pass_job(builder->finished[1], job);
		} else {
			builder->jobs.items[kept++] = job;
		}
	}
	builder->jobs.count = kept;
}

static uint64_t next_interval_end(const struct builder *builder)
{
	uint64_t due = builder->asked_at + LONGEST_INTERVAL;

	vec_for_each(job, &builder->jobs)
		due = MIN(due, (*job)->due);
	return MAX(due, builder->asked_at + SHORTEST_INTERVAL);
}

static void *run(void *context)
{
	struct builder *builder = context;
	struct pollfd fds[] = { { builder->link, POLLIN, 0 },
				{ builder->submitted[0], POLLIN, 0 } };

	prctl(PR_SET_NAME, "ctrprof-build");
	/* The sampling process sends nothing unasked, so a readable link has been closed. */
	while (!fds[0].revents) {
		for (struct job *job; (job = receive_job(builder->submitted[0]));)
			vec_push(&builder->jobs, job);
		if (clock_now() >= next_interval_end(builder))
			process_interval(builder);
		poll(fds, ARRAY_SIZE(fds), clock_ms_until(next_interval_end(builder)));
	}
	_exit(0);
}

struct builder *builder_start(int link, const struct server_options *options, struct error *err)
{
	scoped_free struct builder *builder = mem_new(struct builder);
	pthread_t thread;

	builder->link = link;
	builder->state.subject = options->subject;
	builder->state.source = options->source;
	builder->state.choice = options->choice;
	builder->state.choice.memory &= !choice_event(&options->choice);
	if (fcntl(link, F_SETFL, 0) || pipe2(builder->submitted, O_NONBLOCK | O_CLOEXEC) ||
	    pipe2(builder->finished, O_NONBLOCK | O_CLOEXEC))
		return error_errno_null(err, "make the HTTP server's pipes");
	process_interval(builder);
	errno = pthread_create(&thread, NULL, run, builder);
	return errno ? error_errno_null(err, "start the HTTP server's second thread")
		     : take_ptr(builder);
}

void builder_submit(struct builder *builder, struct job *job)
{
	pass_job(builder->submitted[1], job);
}

int builder_finished_fd(const struct builder *builder)
{
	return builder->finished[0];
}

struct job *builder_take_finished(struct builder *builder)
{
	return receive_job(builder->finished[0]);
}

bool builder_is_healthy(const struct builder *builder)
{
	uint64_t last_good = builder->last_good;

	return last_good && clock_now() - last_good < UNHEALTHY_AFTER;
}
