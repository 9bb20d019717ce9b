/*
 * The HTTP server's connections, and the limits that keep one client from blocking the others.
 *
 * - A request must arrive completely within a deadline, however often its client sends a byte.
 * - A reply must be read within a deadline that grows with its size.
 * - When all connections are in use, a new one replaces the oldest that is not protected. A
 *   connection is protected only from the moment its request is admitted until its reply is sent.
 * - Fewer connections can be protected than can be open, so a new client always gets an answer. At
 *   that limit, an admitted request replaces the reply that has waited longest for its reader.
 *
 * libevent's evhttp parses the requests and frames the replies.
 */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <stdbool.h>

#define MAX_CONNECTIONS 256
#define MAX_PROTECTED 224

struct connection;

/*
 * Called for each well-formed request. It must call connection_send() once, now or later. The
 * connection and the request stay valid until then.
 */
typedef void request_handler(struct connection *connection, void *context);

/* Accepts connections on `listener` until the process ends. Call it once. False on failure. */
bool connections_serve(struct event_base *events, int listener, request_handler *handle,
		       void *context);

struct evhttp_request *connection_request(const struct connection *connection);

/* Protects it until its reply is sent. False if there is no room. */
bool connection_protect(struct connection *connection);

/* Whether the client has closed its side. Any thread may ask while the reply is pending. */
bool connection_is_abandoned(const struct connection *connection);

/* Sends the request's output headers and output buffer as the reply. */
void connection_send(struct connection *connection, int status);
