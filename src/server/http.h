/* HTTP itself: limits, who may ask, and replies. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>

#include "server/server.h"

enum {
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
};

#define TEXT_TYPE "text/plain; charset=utf-8"

typedef void http_handler(struct evhttp_request *request, void *context);

/* NULL on failure. */
struct evhttp *http_create(struct event_base *events, const struct listener *listener,
			   http_handler *handle, void *context);

/* False, having replied, if the request is refused. An open route needs no token. */
bool http_admit(struct evhttp_request *request, const struct server_options *options, bool is_open);

/* Whether a client that waits for its reply has gone. */
bool http_is_abandoned(struct evhttp_request *request);

/* These free the request. The first takes `body`. */
void http_reply(struct evhttp_request *request, int status, const char *type, char *body,
		size_t size);
printf_like(3, 4) void http_refuse(struct evhttp_request *request, int status, const char *format,
				   ...);
