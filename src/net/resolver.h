/*
 * Host names to addresses. libevent's resolver reads /etc/hosts and /etc/resolv.conf itself, so it
 * works in a static build. A dynamic build also asks the C library for a name that is not found.
 */
#pragma once

#include <event2/dns.h>
#include <netinet/in.h>

#include "base/vec.h"

struct numeric_host {
	char text[INET6_ADDRSTRLEN];
};

/* It must stay in place until it is deinitialised. */
struct resolution {
	const char *host;
	bool is_done;
	int failure; /* for evutil_gai_strerror(), if it is done and has no address */
	VEC(struct numeric_host) addresses;
	struct evdns_getaddrinfo_request *request;
	struct resolution **link; /* how the request finds it */
};

struct evdns_base *resolver_create(struct event_base *events);

/* It is done at once, or in a later turn of the event loop. `host` is borrowed. */
void resolution_start(struct resolution *resolution, struct evdns_base *resolver, const char *host);
void resolution_deinit(struct resolution *resolution);
