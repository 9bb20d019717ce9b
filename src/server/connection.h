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
 * libevent's evhttp cannot do this. In 2.1 it has only an idle timeout, and it does not show a
 * connection to its user until a complete request has arrived.
 */
#pragma once

#include <event2/event.h>

#include "base/buffer.h"
#include "server/request.h"

#define MAX_CONNECTIONS 256
#define MAX_PROTECTED 224

struct connection;

/*
 * Called for each request. It must call connection_send() once, now or later. The connection and
 * the request stay valid until then. If `status` is not STATUS_OK, the request is malformed or too
 * large, and `problem` says why.
 */
typedef void request_handler(struct connection *connection, enum http_status status,
			     const char *problem, void *context);

/* Accepts connections on `listener` for as long as the process lives. False on failure. */
bool connections_serve(struct event_base *events, int listener, request_handler *handle,
		       void *context);

const struct request *connection_request(const struct connection *connection);

/* Protects it until its reply is sent. False if there is no room. */
bool connection_protect(struct connection *connection);

/* Whether the client has closed its side. Any thread may ask while the reply is pending. */
bool connection_is_abandoned(const struct connection *connection);

/* Sends a complete reply, and takes the buffer's memory. */
void connection_send(struct connection *connection, struct buffer *reply, bool keep_alive);
