/*
 * A job is one request to a helper process. Its type has both sides of the exchange, so that one
 * file holds a request, the work and the answer.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "sandbox/message.h"

enum helper_kind {
	HELPER_OPENER,	/* opens containers' files and memory, and parses none of it */
	HELPER_PARSER,	/* parses what it is handed, with no privilege and under seccomp */
	HELPER_FETCHER, /* downloads, with the user's environment; one job and it ends */
	HELPER_VISITOR, /* acts as a container's user; one job, which is never interrupted */
	HELPER_KINDS,
};

static inline bool helper_kind_is_reused(enum helper_kind kind)
{
	return kind == HELPER_OPENER || kind == HELPER_PARSER;
}

enum job_priority {
	JOB_URGENT,   /* samples wait in memory for it, or its subject may vanish */
	JOB_NORMAL,   /* it gives names. Only these are waited for long when a run ends */
	JOB_OPTIONAL, /* it may give better names */
	JOB_PRIORITIES,
};

enum job_result {
	JOB_DONE,
	/* The input's fault: */
	JOB_CRASHED,
	JOB_TOO_SLOW,
	/* Not the input's fault, and worth another try: */
	JOB_INTERRUPTED, /* its helper was killed, or short of memory that others held */
	JOB_STALLED,	 /* its helper was blocked or stopped */
	JOB_LATE,	 /* a download took too long, or the run has ended */
	JOB_NOT_RUN,
};

/* Owners that are no container. Work for a container is owned by the id of its cgroup. */
#define OWNER_SHARED UINT64_MAX
#define OWNER_ELSEWHERE (UINT64_MAX - 1) /* looking in containers other than the one in need */
#define OWNER_RELEASING (UINT64_MAX - 2)
#define OWNER_FORGETTING (UINT64_MAX - 3)

struct job_outcome {
	enum job_result result;
	struct error error;   /* unless it is done */
	struct cursor answer; /* over message.bytes */
	struct message message;
};

static inline bool job_blames_input(const struct job_outcome *outcome)
{
	return outcome->result == JOB_CRASHED || outcome->result == JOB_TOO_SLOW;
}

/* For an answer that makes no sense. The helper is then replaced. */
void job_reject_answer(struct job_outcome *outcome);

/* A job as its helper sees it. The descriptors of both messages are closed afterwards. */
struct job_call {
	struct cursor request; /* over message.bytes */
	struct message message;
	struct message answer;
};

struct job;

struct job_type {
	enum helper_kind helper;
	/* In ctrprof, each time that the job gets a helper. Descriptors are borrowed. */
	void (*prepare)(struct job *job, struct message *request);
	/* In the helper. */
	void (*run)(struct job_call *call);
	/* In ctrprof, for job_ask(). It must not submit or cancel. May be NULL. */
	void (*reply)(struct job *job, pid_t helper, struct cursor question, struct buffer *reply);
	/* In ctrprof. The job is idle by then, and may be submitted again or freed. */
	void (*complete)(struct job *job, struct job_outcome *outcome);
};

/* It lies inside what it works for. Set the first four members, and zero the rest. */
struct job {
	const struct job_type *type;
	enum job_priority priority;
	/* What it works on, or 0. While a helper is stuck on it, other jobs on it fail at once. */
	uint64_t subject;
	/* It calls job_keep(), so later jobs prefer the same helper, until sandbox_forget(). */
	bool keeps_subject;

	struct share *share;
	struct helper *helper; /* while it runs */
	struct list in_queue, in_sandbox;
	uint64_t submitted;
	bool was_retried;
};

static inline bool job_is_pending(const struct job *job)
{
	return job->share;
}

/* Does the whole job in this process, for a command that has no event loop and may block. */
void job_run_here(struct job *job);

/* ---- In a helper ---- */

/* Has ctrprof call the type's `reply`, and waits for that. False if the reply has another size. */
bool job_ask(const void *question, size_t size, void *reply, size_t reply_size);

/* The same, but it does not wait, and the reply is dropped. */
void job_tell(const void *notice, size_t size);

/* A helper is the same program at another address, so code and constants are sent as offsets. */
int64_t job_pack_address(const void *address);
const void *job_unpack_address(int64_t packed);

/* What this helper keeps of a subject until sandbox_forget(). */
void *job_kept(uint64_t subject);
void job_keep(uint64_t subject, void *parsed, void (*destroy)(void *parsed));
