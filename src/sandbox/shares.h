/* The queues of jobs that wait for a helper, and whose turn it is. Only the sandbox uses this. */
#pragma once

#include "base/map.h"
#include "sandbox/job.h"

/* One owner's jobs, and how much it has had. */
struct share {
	uint64_t owner;
	uint64_t time; /* that helpers have spent on it lately */
	size_t jobs;   /* pending, running for nobody, or stuck */
	size_t stuck;
	struct list queues[HELPER_KINDS][JOB_PRIORITIES];
	unsigned int running[HELPER_KINDS][JOB_PRIORITIES];
	struct list in_waiting; /* while it may have queued jobs */
};

/* Zeroed is empty. */
struct shares {
	struct map by_owner;
	struct list waiting;
};

void shares_deinit(struct shares *shares);

/* Finds or adds. */
struct share *shares_get(struct shares *shares, uint64_t owner);

/* Queues the job for its share, or moves it there. */
void shares_queue(struct shares *shares, struct job *job);

/* Whether the job would start sooner if it were `other`'s. */
bool shares_prefer(const struct job *job, const struct share *other);

/* The queued job that should get the next helper of this kind, or NULL. Others go past a job that
 * is held up. */
struct job *shares_next(struct shares *shares, enum helper_kind kind,
			bool (*is_held_up)(void *data, const struct job *job), void *data);

/* Halves each owner's time, and forgets the idle. */
void shares_age(struct shares *shares);
