/*
 * Sends one batch, from a process of its own that has no privilege and cannot open the store. That
 * process does all the parsing: of the intervals, of TLS, and of the server's answers.
 */
#pragma once

#include "export/progress.h"
#include "export/target.h"

struct delivery {
	const struct target *target;
	const struct grouping *grouping;
	uint64_t timeout;
	struct series_range range;
	bool singly; /* one series in each request */
	/* The batch: a profile, or else intervals' files and what to keep of their sum. */
	const struct profile *profile;
	fd_vec files;
	void (*select)(const void *data, struct profile **profile);
	const void *data;
};

enum outcome {
	OUTCOME_ACCEPTED,
	OUTCOME_REFUSED,     /* perhaps because of what this request holds */
	OUTCOME_UNAVAILABLE, /* any other request would have failed too */
};

/* Of one request. The process ends after the last, or after one that is not accepted. */
struct delivery_report {
	uint64_t outcome;
	uint64_t to;	  /* it had the series before this one */
	uint64_t is_last; /* no more are in the range */
	uint64_t bytes;	  /* 0 if there was nothing to send */
	uint64_t status;  /* HTTP's, or 0 */
	uint64_t rejected, retry_after;
	uint64_t damaged; /* intervals that could not be read */
	char message[PUSH_MESSAGE_SIZE];
};

/* Returns the pid. `reports` is a socket that does not block. */
pid_t delivery_start(const struct delivery *delivery, int *reports, struct error *err);

/* Fills in what follows from the server's answer. */
void delivery_judge(const struct target *target, int status, const struct buffer *body,
		    struct delivery_report *report);
