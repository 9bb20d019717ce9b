/* The helper processes, as ctrprof keeps track of them. Only the sandbox uses this. */
#pragma once

#include "sandbox/shares.h"

struct helper {
	enum helper_kind kind;
	pid_t pid;
	int pidfd;
	struct channel channel;
	bool is_ending; /* it takes no more jobs, and is kept until it has exited */
	bool is_stuck;	/* it is ending because it stalled */
	struct map subjects;
	u64_vec to_forget;
	uint64_t memory; /* what it may use while it is busy, and what it does use otherwise */
	uint64_t started;
	uint64_t since; /* when it became busy or idle */

	/* While it is busy or stuck: */
	struct share *share;
	struct job *job; /* NULL once nobody wants the answer */
	enum job_priority priority;
	uint64_t subject;
	uint64_t first_cpu, last_cpu; /* its CPU time at the first and the last check; 0 before */
	uint64_t last_progress;
};

struct pool {
	VEC(struct helper *) helpers;
	int epoll; /* an event's pointer is its helper */
	size_t most[HELPER_KINDS];
	uint64_t memory;
};

int pool_init(struct pool *pool, uint64_t memory, struct error *err);
void pool_deinit(struct pool *pool);

struct helper *pool_add(struct pool *pool, enum helper_kind kind, struct error *err);

/* An idle helper, by preference one that has had the subject; or NULL. */
struct helper *pool_find_idle(const struct pool *pool, enum helper_kind kind, uint64_t subject);

/* Until when a job should wait for the helper that keeps its subject, so as not to parse it twice.
 */
uint64_t pool_wait_for_subject(const struct pool *pool, const struct job *job);

/* From when another helper may be added: once all the others are slow. UINT64_MAX if it is full. */
uint64_t pool_grows_at(const struct pool *pool, enum helper_kind kind);

/* How much memory a parser may have for its next job, and whether others' use made that less. */
uint64_t pool_grant_memory(const struct pool *pool, const struct helper *helper);
bool pool_was_short_of_memory(const struct pool *pool, const struct helper *helper);

/* Says whether a helper's socket is to be watched for room to write. */
void pool_watch(struct pool *pool, struct helper *helper, bool for_writing);

/* Closes its socket and kills it. The second only closes, for one that is ending by itself. */
void pool_end(struct pool *pool, struct helper *helper);
void pool_disconnect(struct pool *pool, struct helper *helper);

/* Ends the idle helpers that a burst left over. With `for_memory`, it ends every idle parser. */
void pool_trim(struct pool *pool, bool for_memory);

/* Frees a helper that has exited and been waited for. */
void pool_remove(struct pool *pool, struct helper *helper);

/* Reads its CPU time, and moves last_progress if that has grown. */
void helper_check_progress(struct helper *helper);

static inline bool helper_is_idle(const struct helper *helper)
{
	return !helper->share && !helper->is_ending;
}

static inline bool helper_is_busy(const struct helper *helper)
{
	return helper->share && !helper->is_stuck;
}
