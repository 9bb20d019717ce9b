#include "sandbox/sandbox.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "sandbox/helper.h"
#include "sandbox/pool.h"
#include "sandbox/release.h"

#define CHECK_INTERVAL (250 * MILLISECOND)
#define AGE_INTERVAL (10 * SECOND)
/* A helper that uses no CPU for this long is blocked or stopped. */
#define STALL_TIME (3 * SECOND)
#define STALL_TIME_IN_A_HURRY (1 * SECOND)
#define GRACE_IN_A_HURRY (2 * SECOND)
/* Each stuck helper is a process that cannot be killed, so one owner may cause only so many. */
#define MAX_STUCK 8
/* When a pool is full, an owner that has had this much more time than another gives way to it. */
#define PREEMPTION_LEAD (1 * SECOND)

#define TOO_LATE "there was no more time for it"

struct sandbox {
	struct sandbox_limits limits;
	struct pool pool;
	struct shares shares;
	struct list jobs; /* all that are pending, oldest first */
	struct releaser releaser;
	uint64_t next_start, next_check, next_aging;
	uint64_t hurry_since;
	size_t completed;
};

void job_reject_answer(struct job_outcome *outcome)
{
	outcome->result = JOB_CRASHED;
	error_format(&outcome->error, 0, "a helper's answer about it was malformed");
}

void job_run_here(struct job *job)
{
	struct job_call call = {};

	job->type->prepare(job, &call.message);
	call.request = cursor_over(call.message.bytes.items, call.message.bytes.count);
	job->type->run(&call);
	message_deinit_borrowed(&call.message);

	struct job_outcome outcome = { .message = call.answer };

	outcome.answer = cursor_over(call.answer.bytes.items, call.answer.bytes.count);
	job->type->complete(job, &outcome);
	message_deinit(&outcome.message);
}

/* ---- Jobs ---- */

void sandbox_submit(struct sandbox *sandbox, struct job *job, uint64_t owner)
{
	if (job->helper || (job->share && job->share->owner == owner))
		return;

	struct share *share = shares_get(&sandbox->shares, owner);

	if (job->share && !shares_prefer(job, share))
		return;
	if (job->share) {
		job->share->jobs--;
	} else {
		job->submitted = clock_now();
		job->was_retried = false;
		list_append(&sandbox->jobs, &job->in_sandbox);
	}
	job->share = share;
	share->jobs++;
	shares_queue(&sandbox->shares, job);
	sandbox->next_start = 0;
}

void sandbox_cancel(struct sandbox *sandbox, struct job *job)
{
	if (!job->share)
		return;
	if (job->helper)
		take_ptr(job->helper)->job = NULL;
	take_ptr(job->share)->jobs--;
	list_remove(&job->in_queue);
	list_remove(&job->in_sandbox);
}

static void complete(struct sandbox *sandbox, struct job *job, struct job_outcome *outcome)
{
	sandbox_cancel(sandbox, job);
	sandbox->completed++;
	job->type->complete(job, outcome);
}

static void fail(struct sandbox *sandbox, struct job *job, enum job_result result, const char *why)
{
	struct job_outcome outcome = { .result = result };

	error_format(&outcome.error, 0, "%s", why);
	if (job)
		complete(sandbox, job, &outcome);
}

/* ---- Helpers ---- */

static void occupy(struct helper *helper, struct share *share, const struct job *job)
{
	helper->share = share;
	helper->priority = job->priority;
	helper->subject = job->subject;
	helper->since = helper->last_progress = clock_now();
	helper->first_cpu = helper->last_cpu = 0;
	share->running[helper->kind][job->priority]++;
	share->jobs++;
}

/* Returns the job that it had, which is still pending but in no queue; or NULL. */
static struct job *vacate(struct sandbox *sandbox, struct helper *helper, bool is_stuck)
{
	struct job *job = take_ptr(helper->job);
	struct share *share = helper->share;

	if (job)
		job->helper = NULL;
	share->running[helper->kind][helper->priority]--;
	share->time += clock_now() - helper->since;
	helper->since = clock_now();
	helper->is_stuck = is_stuck;
	if (is_stuck)
		share->stuck++;
	else
		take_ptr(helper->share)->jobs--;
	sandbox->next_start = 0;
	return job;
}

static void send_to(struct sandbox *sandbox, struct helper *helper, struct message_header header,
		    const struct message *message)
{
	enum channel_state state = channel_send(&helper->channel, header, message);

	if (state == CHANNEL_WAITING)
		pool_watch(&sandbox->pool, helper, true);
	else if (state == CHANNEL_BROKEN)
		pool_end(&sandbox->pool, helper);
}

static void send_request(struct sandbox *sandbox, struct helper *helper,
			 const struct job_type *type, const struct message *request)
{
	helper->memory = pool_grant_memory(&sandbox->pool, helper);
	send_to(sandbox, helper,
		(struct message_header){ .job_type = job_pack_address(type),
					 .memory = helper->memory },
		request);
}

static void start(struct sandbox *sandbox, struct helper *helper, struct job *job)
{
	scoped(message_deinit_borrowed) struct message request = {};

	list_remove(&job->in_queue);
	occupy(helper, job->share, job);
	helper->job = job;
	job->helper = helper;
	if (job->keeps_subject)
		map_set(&helper->subjects, job->subject, helper);
	job->type->prepare(job, &request);
	send_request(sandbox, helper, job->type, &request);
}

static void take_answer(struct sandbox *sandbox, struct helper *helper, struct message *message)
{
	struct job_outcome outcome = { .message = *message };
	struct job *job = vacate(sandbox, helper, false);

	*message = (struct message){};
	outcome.answer = cursor_over(outcome.message.bytes.items, outcome.message.bytes.count);
	helper->memory = MIN(helper->memory, helper->channel.header.memory);
	if (job)
		complete(sandbox, job, &outcome);
	else
		vec_for_each(box, &outcome.message.fds)
			sandbox_release_box(sandbox, box);
	if (outcome.result == JOB_CRASHED || !helper_kind_is_reused(helper->kind))
		pool_end(&sandbox->pool, helper);
	message_deinit(&outcome.message);
}

static void take_question(struct sandbox *sandbox, struct helper *helper,
			  const struct message *question)
{
	scoped(message_deinit_borrowed) struct message reply = {};
	struct job *job = helper->job;

	if (job && job->type->reply)
		job->type->reply(job, helper->pid,
				 cursor_over(question->bytes.items, question->bytes.count),
				 &reply.bytes);
	helper->last_progress = clock_now();
	if (helper->channel.header.kind == MESSAGE_QUESTION)
		send_to(sandbox, helper, (struct message_header){ .kind = MESSAGE_REPLY }, &reply);
}

static void exchange(struct sandbox *sandbox, struct helper *helper)
{
	scoped(message_deinit) struct message message = {};
	struct channel *channel = &helper->channel;

	if (channel->unsent.count && channel_flush(channel) != CHANNEL_WAITING)
		pool_watch(&sandbox->pool, helper, false);

	/* A parser may have been taken over, and could send a file whose close() never returns. */
	enum channel_state state =
		channel_receive(channel, helper->kind != HELPER_PARSER, &message);

	if (state == CHANNEL_WAITING)
		return;
	if (state == CHANNEL_BROKEN || !helper->share || channel->unsent.count)
		pool_disconnect(&sandbox->pool, helper);
	else if (channel->header.kind != MESSAGE_ANSWER)
		take_question(sandbox, helper, &message);
	else
		take_answer(sandbox, helper, &message);
}

static void handle_death(struct sandbox *sandbox, struct helper *helper, int status)
{
	bool was_killed =
		WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
	bool was_short = pool_was_short_of_memory(&sandbox->pool, helper);
	struct job *job = helper_is_busy(helper) ? vacate(sandbox, helper, false) : NULL;

	if (helper->is_stuck) {
		helper->share->stuck--;
		helper->share->jobs--;
	}
	pool_remove(&sandbox->pool, helper);
	if (!job)
		return;
	if (WIFEXITED(status) && WEXITSTATUS(status) == HELPER_UNCONFINED) {
		fail(sandbox, job, JOB_NOT_RUN,
		     "the helper that would read it could not be confined");
	} else if (!job->was_retried && helper_kind_is_reused(job->type->helper)) {
		/* The first death may be an earlier job's doing, or nobody's. */
		job->was_retried = true;
		shares_queue(&sandbox->shares, job);
		if (was_short)
			pool_trim(&sandbox->pool, true);
	} else if (was_killed || was_short) {
		fail(sandbox, job, JOB_INTERRUPTED,
		     was_killed ? "its helper was killed" : "its helper was short of memory");
	} else {
		fail(sandbox, job, JOB_CRASHED,
		     "parsing it crashed the helper, or took too much memory");
	}
}

static void handle_events(struct sandbox *sandbox)
{
	struct epoll_event event;
	int status = 0;

	/* One at a time, since each may free a helper; and only so many, since more keep coming. */
	for (size_t left = 2 * sandbox->pool.helpers.count;
	     left && epoll_wait(sandbox->pool.epoll, &event, 1, 0) == 1; left--) {
		struct helper *helper = event.data.ptr;

		if (!helper->is_ending)
			exchange(sandbox, helper);
		if (helper->is_ending && waitpid(helper->pid, &status, WNOHANG))
			handle_death(sandbox, helper, status);
	}
}

/* ---- Deadlines ---- */

static bool is_past_its_time(const struct sandbox *sandbox, const struct job *job)
{
	uint64_t now = clock_now();

	if (job->type->helper == HELPER_FETCHER)
		return now - job->submitted > sandbox->limits.fetch_time;
	if (!sandbox->hurry_since || job->type->helper == HELPER_VISITOR)
		return false;
	/* Names may be asked for late, when a download has ended. */
	if (job->priority == JOB_NORMAL)
		return now - MAX(sandbox->hurry_since, job->submitted) > sandbox->limits.job_time;
	return now - sandbox->hurry_since > GRACE_IN_A_HURRY;
}

static void give_up(struct sandbox *sandbox, struct helper *helper, enum job_result result,
		    const char *why)
{
	pool_end(&sandbox->pool, helper);
	fail(sandbox, vacate(sandbox, helper, result == JOB_STALLED), result, why);
}

static void check_helper(struct sandbox *sandbox, struct helper *helper)
{
	/* A visitor waits for its container's answer, and has an alarm of its own. */
	uint64_t stall_time = !helper_kind_is_reused(helper->kind)
				      ? sandbox->limits.fetch_time + 10 * STALL_TIME
			      : sandbox->hurry_since ? STALL_TIME_IN_A_HURRY
						     : STALL_TIME;
	char why[64];

	helper_check_progress(helper);
	snprintf(why, sizeof(why), "parsing it took more than %g s",
		 clock_seconds(sandbox->limits.job_time));
	if (helper_kind_is_reused(helper->kind) &&
	    helper->last_cpu - helper->first_cpu > sandbox->limits.job_time)
		give_up(sandbox, helper, JOB_TOO_SLOW, why);
	else if (clock_now() - helper->last_progress > stall_time)
		give_up(sandbox, helper, JOB_STALLED,
			"its file system does not answer, or its helper was stopped");
}

static void check_deadlines(struct sandbox *sandbox)
{
	struct list late = {};
	struct job *job;

	for (size_t i = 0; i < sandbox->pool.helpers.count; i++)
		if (helper_is_busy(sandbox->pool.helpers.items[i]))
			check_helper(sandbox, sandbox->pool.helpers.items[i]);
	/* Completing one job may cancel another, so the late ones are set aside first. */
	list_for_each(job, &sandbox->jobs, in_sandbox)
		if (is_past_its_time(sandbox, job))
			list_append(&late, &job->in_queue);
	while ((job = list_first(&late, struct job, in_queue))) {
		if (job->helper)
			give_up(sandbox, job->helper, JOB_LATE, TOO_LATE);
		else
			fail(sandbox, job, JOB_LATE, TOO_LATE);
	}
}

/* ---- Starting jobs ---- */

static bool would_get_stuck(const struct sandbox *sandbox, const struct job *job)
{
	vec_for_each(helper, &sandbox->pool.helpers)
		if ((*helper)->is_stuck && job->subject && (*helper)->subject == job->subject)
			return true;
	return job->share->stuck >= MAX_STUCK;
}

/* Takes a helper from the heaviest owner, whose job goes back to its queue. */
static bool preempt_for(struct sandbox *sandbox, const struct job *job)
{
	uint64_t heaviest = job->share->time + PREEMPTION_LEAD;
	struct helper *victim = NULL;

	vec_for_each(entry, &sandbox->pool.helpers) {
		struct helper *helper = *entry;

		if (helper->kind != job->type->helper || !helper_kind_is_reused(helper->kind) ||
		    !helper_is_busy(helper) || helper->share == job->share ||
		    helper->share->time + clock_now() - helper->since <= heaviest)
			continue;
		heaviest = helper->share->time + clock_now() - helper->since;
		victim = helper;
	}
	if (!victim)
		return false;
	pool_end(&sandbox->pool, victim);

	struct job *preempted = vacate(sandbox, victim, false);

	if (preempted)
		shares_queue(&sandbox->shares, preempted);
	return true;
}

/* Returns whether the job has left its queue. */
static bool try_to_start(struct sandbox *sandbox, struct job *job)
{
	enum helper_kind kind = job->type->helper;
	struct helper *helper = pool_find_idle(&sandbox->pool, kind, job->subject);
	uint64_t grows_at = helper ? 0 : pool_grows_at(&sandbox->pool, kind);
	struct error err;

	if (would_get_stuck(sandbox, job)) {
		fail(sandbox, job, JOB_STALLED, "its file system does not answer");
		return true;
	}
	if (is_past_its_time(sandbox, job)) {
		fail(sandbox, job, JOB_LATE, TOO_LATE);
		return true;
	}
	if (grows_at > clock_now() && (grows_at != UINT64_MAX || !preempt_for(sandbox, job))) {
		sandbox->next_start = MIN(sandbox->next_start, grows_at);
		return false;
	}
	if (helper || (helper = pool_add(&sandbox->pool, kind, &err)))
		start(sandbox, helper, job);
	else
		fail(sandbox, job, JOB_NOT_RUN, err.text);
	return true;
}

static void start_forgetting(struct sandbox *sandbox, struct helper *helper)
{
	static const struct job_type forget = { .helper = HELPER_PARSER, .run = helper_run_forget };
	size_t size = helper->to_forget.count * sizeof(uint64_t);

	occupy(helper, shares_get(&sandbox->shares, OWNER_FORGETTING), &(struct job){});
	send_request(sandbox, helper, &forget,
		     &(struct message){ .bytes = { (char *)helper->to_forget.items, size, size } });
	helper->to_forget.count = 0;
}

static bool waits_for_subject(void *data, const struct job *job)
{
	struct sandbox *sandbox = data;
	uint64_t until = pool_wait_for_subject(&sandbox->pool, job);

	if (!until || until <= clock_now())
		return false;
	sandbox->next_start = MIN(sandbox->next_start, until);
	return true;
}

static void start_jobs(struct sandbox *sandbox)
{
	sandbox->next_start = UINT64_MAX;
	vec_for_each(helper, &sandbox->pool.helpers)
		if (helper_is_idle(*helper) && (*helper)->to_forget.count)
			start_forgetting(sandbox, *helper);
	for (enum helper_kind kind = 0; kind < HELPER_KINDS; kind++)
		for (struct job *job;
		     (job = shares_next(&sandbox->shares, kind, waits_for_subject, sandbox));)
			if (!try_to_start(sandbox, job))
				break;
}

/* ---- Letting go of files ---- */

void sandbox_release_box(struct sandbox *sandbox, int *box)
{
	releaser_add(&sandbox->releaser, box, true);
}

void sandbox_release_path(struct sandbox *sandbox, int *path_fd)
{
	releaser_add(&sandbox->releaser, path_fd, false);
}

void sandbox_forget(struct sandbox *sandbox, uint64_t subject)
{
	vec_for_each(helper, &sandbox->pool.helpers) {
		if (map_remove(&(*helper)->subjects, subject)) {
			vec_push(&(*helper)->to_forget, subject);
			sandbox->next_start = 0;
		}
	}
}

/* ---- The whole ---- */

struct sandbox *sandbox_create(struct sandbox_limits limits, struct error *err)
{
	scoped_free struct sandbox *sandbox = mem_new(struct sandbox);

	sandbox->limits = limits;
	releaser_init(&sandbox->releaser, sandbox);
	return pool_init(&sandbox->pool, limits.memory, err) ? NULL : take_ptr(sandbox);
}

void sandbox_destroy(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	pool_deinit(&sandbox->pool);
	shares_deinit(&sandbox->shares);
	releaser_deinit(&sandbox->releaser);
	free(sandbox);
}

/* An empty job, which a helper answers once it has started. */
static void prepare_ping(struct job *job, struct message *request)
{
}

static void run_ping(struct job_call *call)
{
}

static void complete_ping(struct job *job, struct job_outcome *outcome)
{
}

int sandbox_warm_up(struct sandbox *sandbox, struct error *err)
{
	static const struct job_type pings[] = {
		{ HELPER_OPENER, prepare_ping, run_ping, NULL, complete_ping },
		{ HELPER_PARSER, prepare_ping, run_ping, NULL, complete_ping },
	};
	struct job jobs[] = { { .type = &pings[0] }, { .type = &pings[1] } };

	if (!pool_add(&sandbox->pool, HELPER_OPENER, err) ||
	    !pool_add(&sandbox->pool, HELPER_PARSER, err))
		return -1;
	sandbox_submit(sandbox, &jobs[0], OWNER_SHARED);
	sandbox_submit(sandbox, &jobs[1], OWNER_SHARED);
	while (job_is_pending(&jobs[0]) || job_is_pending(&jobs[1]))
		sandbox_wait(sandbox);
	return 0;
}

int sandbox_fd(const struct sandbox *sandbox)
{
	return sandbox->pool.epoll;
}

uint64_t sandbox_deadline(const struct sandbox *sandbox)
{
	bool is_idle = list_is_empty(&sandbox->jobs) && releaser_is_empty(&sandbox->releaser);

	return MIN(sandbox->next_start, is_idle ? UINT64_MAX : sandbox->next_check);
}

size_t sandbox_poll(struct sandbox *sandbox)
{
	sandbox->completed = 0;
	handle_events(sandbox);
	if (clock_now() >= sandbox->next_check) {
		sandbox->next_check = clock_now() + CHECK_INTERVAL;
		check_deadlines(sandbox);
		pool_trim(&sandbox->pool, false);
		releaser_flush(&sandbox->releaser);
		sandbox->next_start = 0;
	}
	if (clock_now() >= sandbox->next_aging) {
		sandbox->next_aging = clock_now() + AGE_INTERVAL;
		shares_age(&sandbox->shares);
	}
	if (clock_now() >= sandbox->next_start)
		start_jobs(sandbox);
	return sandbox->completed;
}

void sandbox_wait(struct sandbox *sandbox)
{
	releaser_flush(&sandbox->releaser);
	while (!sandbox_poll(sandbox) && !list_is_empty(&sandbox->jobs))
		poll(&(struct pollfd){ sandbox_fd(sandbox), POLLIN, 0 }, 1,
		     clock_ms_until(sandbox_deadline(sandbox)));
}

bool sandbox_is_busy_since(const struct sandbox *sandbox, uint64_t time)
{
	const struct list *jobs = &sandbox->jobs;

	for (const struct list *node = jobs->previous; node && node != jobs;
	     node = node->previous) {
		const struct job *job = container_of(node, struct job, in_sandbox);

		if (job->submitted <= time)
			break;
		if (helper_kind_is_reused(job->type->helper))
			return true;
	}
	return false;
}

bool sandbox_is_stuck_on(const struct sandbox *sandbox, uint64_t owner)
{
	const struct share *share = map_get(&sandbox->shares.by_owner, owner);

	return share && share->stuck;
}

void sandbox_hurry(struct sandbox *sandbox)
{
	sandbox->hurry_since = clock_now();
}
