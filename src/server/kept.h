/*
 * Replies that outlive their request. A browser is sent to one's address at once, and shown the
 * progress there. So Back, reload and a link all lead to the same samples.
 */
#pragma once

#include "server/builder.h"

#define MAX_KEPT 64
#define MAX_KEPT_BYTES (64 * MIB)
#define KEPT_ID_BYTES 12

struct kept_reply {
	char id[2 * KEPT_ID_BYTES + 1];
	uint64_t began, seconds;
	struct job *job;
	bool is_finished; /* until then the job is the builder's */
};

/* Zeroed is empty. */
struct kept {
	VEC(struct kept_reply) replies; /* oldest first */
};

/* Redirects the connection to the job's future reply. Call it before the job is submitted. */
void kept_add(struct kept *kept, struct job *job, struct connection *connection);

/* Takes the job, and drops the oldest replies that are beyond the limits. */
void kept_finish(struct kept *kept, struct job *job);

/* Returns the finished job that the query names. Otherwise it answers the connection itself. */
const struct job *kept_find(const struct kept *kept, const char *query,
			    struct connection *connection);
