#include "sandbox/pool.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "sandbox/confine.h"
#include "sandbox/helper.h"
#include "sandbox/memory_budget.h"

#define MAX_FETCHERS 4
#define MAX_POOL 32
#define SPARE_IDLE_TIME (10 * SECOND)
/* Jobs follow their files, so a spare parser is never idle for long, and holds them a second time.
 */
#define SPARE_PARSER_LIFETIME (30 * SECOND)
#define SUBJECT_PATIENCE (500 * MILLISECOND)
#define LEAST_GRANT (48 * MIB)
/* How long an exit waits for its helpers. A visitor must take its files away first. */
#define EXIT_TIME (200 * MILLISECOND)
#define VISITOR_EXIT_TIME (2 * SECOND)

/* After this long, a job no longer keeps others waiting. A container may live only 20 ms. */
static const uint64_t slow_after[HELPER_KINDS] = {
	[HELPER_OPENER] = 10 * MILLISECOND,
	[HELPER_PARSER] = 50 * MILLISECOND,
};

int pool_init(struct pool *pool, uint64_t memory, struct error *err)
{
	size_t most = MIN(6 + sysconf(_SC_NPROCESSORS_ONLN), MAX_POOL);

	/* The other half is for ctrprof itself, its maps and its copies of files. */
	*pool = (struct pool){ .epoll = epoll_create1(EPOLL_CLOEXEC),
			       .most = { most, most, MAX_FETCHERS, most },
			       .memory = memory ?: memory_available() / 2 };
	return pool->epoll < 0 ? error_errno(err, "make an epoll for the helpers") : 0;
}

void pool_deinit(struct pool *pool)
{
	uint64_t start = clock_now();

	vec_for_each(helper, &pool->helpers)
		pool_end(pool, *helper);
	while (pool->helpers.count) {
		struct helper *helper = vec_last(&pool->helpers);
		uint64_t time = helper->kind == HELPER_VISITOR ? VISITOR_EXIT_TIME : EXIT_TIME;

		poll(&(struct pollfd){ helper->pidfd, POLLIN, 0 }, 1,
		     helper->is_stuck ? 0 : clock_ms_until(start + time));
		waitpid(helper->pid, NULL, WNOHANG);
		pool_remove(pool, helper);
	}
	vec_free(&pool->helpers);
	fd_close(&pool->epoll);
}

static int watch(struct pool *pool, int operation, int fd, struct helper *helper, uint32_t events)
{
	return epoll_ctl(pool->epoll, operation, fd, &(struct epoll_event){ events, { helper } });
}

struct helper *pool_add(struct pool *pool, enum helper_kind kind, struct error *err)
{
	int socket = -1;
	pid_t pid = helper_spawn(kind, &socket, err);

	if (pid < 0)
		return NULL;

	struct helper *helper = mem_new(struct helper);

	*helper = (struct helper){ .kind = kind,
				   .pid = pid,
				   .pidfd = (int)syscall(SYS_pidfd_open, pid, 0),
				   .channel.socket = socket,
				   .started = clock_now(),
				   .since = clock_now() };
	vec_push(&pool->helpers, helper);
	if (!watch(pool, EPOLL_CTL_ADD, helper->pidfd, helper, EPOLLIN) &&
	    !watch(pool, EPOLL_CTL_ADD, socket, helper, EPOLLIN))
		return helper;
	/* It has had no job, so it ends as soon as it finds its socket closed. */
	error_format(err, errno, "watch a helper");
	pool_end(pool, helper);
	waitpid(pid, NULL, 0);
	pool_remove(pool, helper);
	return NULL;
}

struct helper *pool_find_idle(const struct pool *pool, enum helper_kind kind, uint64_t subject)
{
	struct helper *first = NULL;

	vec_for_each(entry, &pool->helpers) {
		if ((*entry)->kind != kind || !helper_is_idle(*entry))
			continue;
		if (map_get(&(*entry)->subjects, subject))
			return *entry;
		first = first ?: *entry;
	}
	return first;
}

uint64_t pool_wait_for_subject(const struct pool *pool, const struct job *job)
{
	uint64_t patience =
		job->priority == JOB_URGENT ? slow_after[HELPER_PARSER] : SUBJECT_PATIENCE;
	uint64_t until = 0;

	if (!job->keeps_subject)
		return 0;
	vec_for_each(entry, &pool->helpers) {
		const struct helper *helper = *entry;

		if (!map_get(&helper->subjects, job->subject))
			continue;
		if (helper_is_idle(helper))
			return 0;
		if (!helper_is_busy(helper))
			continue;
		/* Another would start from nothing, and so finish no sooner than this one. */
		if (helper->subject == job->subject && helper->priority <= job->priority)
			until = UINT64_MAX;
		until = MAX(until, helper->since + patience);
	}
	return until;
}

uint64_t pool_grows_at(const struct pool *pool, enum helper_kind kind)
{
	uint64_t time = 0;
	size_t count = 0;

	vec_for_each(entry, &pool->helpers) {
		if ((*entry)->kind == kind && helper_is_busy(*entry)) {
			time = MAX(time, (*entry)->since + slow_after[kind]);
			count++;
		}
	}
	return count < pool->most[kind] ? time : UINT64_MAX;
}

/* A quarter is left over, so that a job that comes meanwhile gets something too. */
static uint64_t grant_from(uint64_t free_memory)
{
	return MIN(free_memory / 4 * 3, MAX_PARSER_MEMORY);
}

uint64_t pool_grant_memory(const struct pool *pool, const struct helper *helper)
{
	uint64_t others = 0;

	vec_for_each(entry, &pool->helpers)
		if (*entry != helper && (*entry)->kind == HELPER_PARSER && !(*entry)->is_ending)
			others += (*entry)->memory;
	return MAX(grant_from(pool->memory - MIN(others, pool->memory)), LEAST_GRANT);
}

bool pool_was_short_of_memory(const struct pool *pool, const struct helper *helper)
{
	return helper->kind == HELPER_PARSER && helper->memory < grant_from(pool->memory) / 4 * 3;
}

void pool_watch(struct pool *pool, struct helper *helper, bool for_writing)
{
	watch(pool, EPOLL_CTL_MOD, helper->channel.socket, helper,
	      EPOLLIN | (for_writing ? EPOLLOUT : 0));
}

void pool_disconnect(struct pool *pool, struct helper *helper)
{
	/* A helper that is just starting may hold a copy, which would keep it in the epoll. */
	if (helper->channel.socket >= 0)
		watch(pool, EPOLL_CTL_DEL, helper->channel.socket, helper, 0);
	channel_deinit(&helper->channel);
	helper->is_ending = true;
}

/* Without CAP_KILL a parser cannot be killed, and one that hangs is left to die with ctrprof. */
void pool_end(struct pool *pool, struct helper *helper)
{
	pool_disconnect(pool, helper);
	if (helper->kind != HELPER_VISITOR)
		kill(helper->pid, SIGKILL);
}

/* Ending a parser loses all that it has parsed, and one large file outweighs many small ones. */
static bool is_worth_more(const struct helper *a, const struct helper *b)
{
	return a->kind == HELPER_PARSER && a->memory != b->memory ? a->memory > b->memory
								  : a->since > b->since;
}

static bool has_had_its_time(const struct helper *spare)
{
	return clock_now() - spare->since > SPARE_IDLE_TIME ||
	       (spare->kind == HELPER_PARSER &&
		clock_now() - spare->started > SPARE_PARSER_LIFETIME);
}

void pool_trim(struct pool *pool, bool for_memory)
{
	struct helper *kept[HELPER_KINDS] = {};

	vec_for_each(entry, &pool->helpers) {
		struct helper **best = &kept[(*entry)->kind];

		if (helper_is_idle(*entry) && (!*best || is_worth_more(*entry, *best)))
			*best = *entry;
	}
	vec_for_each(entry, &pool->helpers) {
		struct helper *helper = *entry;
		bool is_spare = helper != kept[helper->kind] && has_had_its_time(helper);

		if (helper_is_idle(helper) &&
		    (for_memory ? helper->kind == HELPER_PARSER : is_spare))
			pool_end(pool, helper);
	}
}

/* The others keep their order, so that work stays with the oldest. */
void pool_remove(struct pool *pool, struct helper *helper)
{
	size_t kept = 0;

	vec_for_each(entry, &pool->helpers)
		if (*entry != helper)
			pool->helpers.items[kept++] = *entry;
	pool->helpers.count = kept;
	pool_disconnect(pool, helper);
	watch(pool, EPOLL_CTL_DEL, helper->pidfd, helper, 0);
	fd_close(&helper->pidfd);
	map_deinit(&helper->subjects);
	free(helper->to_forget.items);
	free(helper);
}

void helper_check_progress(struct helper *helper)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(helper->pid, &clock) || clock_gettime(clock, &time))
		return;

	uint64_t cpu = 1 + time.tv_sec * SECOND + time.tv_nsec;

	if (cpu != helper->last_cpu)
		helper->last_progress = clock_now();
	helper->first_cpu = helper->first_cpu ?: cpu;
	helper->last_cpu = cpu;
}
