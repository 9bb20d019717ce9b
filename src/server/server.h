/*
 * ctrprof over HTTP, in two processes. The sampling process never reads a request. The HTTP process
 * has no privilege, and can ask it for three things only: to end the current interval and send that
 * interval's profile, to read a time range of the recorder, and to say how its pushers are doing.
 * Each interval is merged into every request that spans it. So any number of requests share one
 * sampler, and none can see more than the server selected.
 */
#pragma once

#include "profile/choose.h"
#include "profile/fold.h"
#include "profile/source.h"
#include "recorder/archive.h"
#include "server/listener.h"

struct server_options {
	const struct listener *listener;
	const char *token;	 /* NULL for none */
	const char *subject;	 /* what is selected, in words */
	struct fold_style style; /* these two are for requests that do not say */
	struct choice choice;
	const char *source; /* as in why_options */
};

/* With no time in it, it asks for the next interval. */
struct link_request {
	uint64_t since, until;
	uint64_t since_is_offset, until_is_offset;
	uint64_t is_for_pushes; /* the answer is then their metrics */
};

struct link_answer {
	uint64_t size;
	uint64_t is_error; /* the bytes are a message, and not a pprof file */
};

struct server_link {
	pid_t pid;
	int fd;
};

#define scoped_server_link scoped(server_stop) struct server_link

/* Starts the HTTP process. Call it before sampling starts, so that it inherits no BPF descriptor.
 */
int server_start(struct server_link *link, const struct server_options *options, struct error *err);

/* Sends it what it asks for, until `quit_fd` is readable. `store` is NULL if there is none. */
int server_feed(const struct server_link *link, const struct profile_source *source,
		const struct archive *store, int quit_fd, struct error *err);
void server_stop(struct server_link *link);

/*
 * The HTTP process. It returns only on failure. It writes a struct link_request to `link`, and
 * the answer is a struct link_answer and then its bytes.
 */
int server_main(int link, const struct server_options *options, struct error *err);
