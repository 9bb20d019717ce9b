/*
 * The thread that builds replies. It fetches intervals from the sampling process, merges them into
 * each job's profile, and renders the result. With big profiles that takes seconds, so it must not
 * run in the event loop that serves connections.
 *
 * The threads share one atomic timestamp. A job belongs to one thread at a time, and they pass its
 * address through a pipe.
 */
#pragma once

#include "profile/merge.h"
#include "server/connection.h"
#include "server/query.h"
#include "server/routes.h"
#include "server/server.h"

/* A request for one of the routes. */
struct job {
	struct connection *connection; /* NULL if the reply is to be kept. The builder only asks
					  whether it is abandoned */
	const struct route *route;
	struct query query;

	/* The builder's own. */
	bool has_started;
	uint64_t due; /* when the job needs the current interval to end */
	struct merger merger;

	/* The result. Unless the HTTP status is HTTP_OK, the body is a message. */
	int status;
	char *body;
	size_t size;
};

void job_destroy(struct job *job);

struct builder;

/*
 * Waits for the first interval, and then starts the thread. NULL on failure. The builder ends the
 * whole process when the sampling process closes `link`.
 */
struct builder *builder_start(int link, const struct server_options *options, struct error *err);

/* The job is the builder's until builder_take_finished() returns it. */
void builder_submit(struct builder *builder, struct job *job);

/* When this descriptor is readable, a finished job can be taken. */
int builder_finished_fd(const struct builder *builder);
struct job *builder_take_finished(struct builder *builder);

/* Whether the sampler has delivered an interval recently. */
bool builder_is_healthy(const struct builder *builder);
