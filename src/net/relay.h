/*
 * Puts TLS under libevent's HTTP client. libevent 2.1 has TLS only by OpenSSL, and its client
 * cannot be given a connection: it always opens a socket of its own. So the relay takes that socket
 * over before anything is written to it, leaves one end of a socket pair under the same descriptor,
 * and moves the bytes between the two.
 *
 * The event base must not use epoll, which would go on watching the socket that was replaced.
 */
#pragma once

#include <event2/bufferevent.h>

#include "net/tls.h"

struct relay;

enum relay_state {
	RELAY_CONNECTING,
	RELAY_UNREACHABLE,
	RELAY_OPEN,
	RELAY_INSECURE, /* TLS failed */
	/* These two come only after the client has been sent all that arrived: */
	RELAY_CLOSED,
	RELAY_BROKEN,
};

/* `client` has started to connect, and the event loop has not run since. */
struct relay *relay_create(struct bufferevent *client, struct error *err);
void relay_destroy(struct relay *relay);

/* Whatever the client has not yet parsed is dropped, so that it cannot pass for the server's. */
int relay_start_tls(struct relay *relay, const struct tls_config *config, const char *host,
		    struct error *err);

/* Call it after each turn of the event loop. `err` is set for the three failures. */
enum relay_state relay_advance(struct relay *relay, struct error *err);

/* When the connection was begun or made, or bytes last went over it. */
uint64_t relay_last_progress(const struct relay *relay);
