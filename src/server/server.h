/*
 * ctrprof over HTTP, in two processes. The sampling process never reads a request. The HTTP process
 * has no privilege, and can ask it for one thing only: to end the current interval and send that
 * interval's profile. Each interval is merged into every request that spans it. So any number of
 * requests share one sampler, and none can see more than the server selected.
 */
#pragma once

#include "profile/fold.h"
#include "profile/source.h"
#include "server/listener.h"

struct server_options {
	const struct listener *listener;
	const char *token;	 /* NULL for none */
	const char *subject;	 /* what is selected, in words */
	struct fold_style style; /* for requests that do not say */
};

struct server_link {
	pid_t pid;
	int fd;
};

#define scoped_server_link scoped(server_stop) struct server_link

/* Starts the HTTP process. Call it before sampling starts, so that it inherits no BPF descriptor.
 */
int server_start(struct server_link *link, const struct server_options *options, struct error *err);

/* Sends it the intervals that it asks for, until `quit_fd` is readable. */
int server_feed(const struct server_link *link, const struct profile_source *source, int quit_fd,
		struct error *err);
void server_stop(struct server_link *link);

/*
 * The HTTP process. It returns only on failure. It writes a byte to `link` to ask for an interval,
 * and the answer is a 64-bit size followed by a pprof file.
 */
int server_main(int link, const struct server_options *options, struct error *err);
