/*
 * ctrprof over HTTP, in two processes. The one that samples never reads a request. The other has no
 * privilege, and asks it for one thing only: to end the current profile and hand it over. Each such
 * cut is added to every request that spans it, so that any number of them share one sampler, and
 * none can see more than the server selected.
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

/* Starts the HTTP process. Call it first, so that this inherits nothing of the sampler. */
int server_start(struct server_link *link, const struct server_options *options, struct error *err);

/* Feeds it until `quit_fd` is readable. */
int server_feed(const struct server_link *link, const struct profile_source *source, int quit_fd,
		struct error *err);
void server_stop(struct server_link *link);

/* The HTTP process. A byte on `link` asks for a cut: a 64-bit size, then a pprof file. */
int server_main(int link, const struct server_options *options);
