/*
 * Runs jobs in helper processes, so that the event loop never blocks and root never parses what a
 * container controls. Only sandbox_warm_up(), sandbox_wait() and sandbox_destroy() wait.
 *
 * Each kind of helper has a pool, which is one process while jobs are quick. When all of a pool's
 * helpers are on slow jobs, it grows. The next job is that of the owner who has had the least time
 * lately, and an owner may occupy only a few helpers. So a container with slow files delays itself.
 *
 * A helper holds no BPF descriptor and none of ctrprof's output. One that is stuck in the kernel is
 * abandoned, and ctrprof can still exit.
 */
#pragma once

#include "sandbox/job.h"

struct sandbox;

struct sandbox_limits {
	uint64_t job_time; /* of CPU, for an opener's or a parser's job */
	uint64_t fetch_time;
	uint64_t memory; /* for all parsers together; 0 for a part of what ctrprof may use */
};

struct sandbox *sandbox_create(struct sandbox_limits limits, struct error *err);

/* Pending jobs never complete. */
void sandbox_destroy(struct sandbox *sandbox);

/* Starts an opener and a parser, and waits for them, so that the first samples need not. */
int sandbox_warm_up(struct sandbox *sandbox, struct error *err);

/*
 * The job completes in a later sandbox_poll(), never in this call. If it is pending already, then
 * `owner` needs it too, and it moves to that owner's queue if it would run sooner there.
 */
void sandbox_submit(struct sandbox *sandbox, struct job *job, uint64_t owner);

/* If the job is pending, it will never complete. */
void sandbox_cancel(struct sandbox *sandbox, struct job *job);

/* Has the helpers free what they keep of a subject. */
void sandbox_forget(struct sandbox *sandbox, uint64_t subject);

/* Take a box, or an O_PATH descriptor of a container's file. A helper lets go of the file. */
void sandbox_release_box(struct sandbox *sandbox, int *box);
void sandbox_release_path(struct sandbox *sandbox, int *path_fd);

/* Poll when the descriptor is readable or the deadline has passed. */
int sandbox_fd(const struct sandbox *sandbox);
uint64_t sandbox_deadline(const struct sandbox *sandbox);

/* Completes jobs and starts others. Returns how many completed. */
size_t sandbox_poll(struct sandbox *sandbox);

/* Those three together, for a caller that has no loop of its own. */
void sandbox_wait(struct sandbox *sandbox);

/* Whether an opener's or a parser's job is pending that was submitted after `time`. */
bool sandbox_is_busy_since(const struct sandbox *sandbox, uint64_t time);

/* Whether a helper is stuck on one of this owner's jobs. */
bool sandbox_is_stuck_on(const struct sandbox *sandbox, uint64_t owner);

/* The run is ending: from now on, stalled jobs and those that give no names fail sooner. */
void sandbox_hurry(struct sandbox *sandbox);
