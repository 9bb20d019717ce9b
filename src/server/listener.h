/* The socket that the server listens on. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/error.h"

#define DEFAULT_LISTEN "127.0.0.1:6464"

struct listener {
	int fd;
	char *name; /* a URL, or a Unix socket's path */
	bool is_unix, is_loopback;
	struct sockaddr_storage *address;
};

#define scoped_listener scoped(listener_deinit) struct listener

/* ADDRESS:PORT, [IPV6]:PORT, :PORT for every address, or a path. No name is looked up. */
int listener_parse(struct listener *listener, const char *text, struct error *err);
int listener_open(struct listener *listener, struct error *err);

/* Removes a Unix socket that it made. */
void listener_deinit(struct listener *listener);

/* Whether a Host header names this machine's loopback, and so cannot be a rebound DNS name. */
bool listener_is_loopback_host(const char *host);
