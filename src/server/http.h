/* Who may ask, and the form of replies. */
#pragma once

#include "server/connection.h"
#include "server/server.h"

enum {
	HTTP_ACCEPTED = 202,
	HTTP_SEE_OTHER = 303,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
};

#define TEXT_TYPE "text/plain; charset=utf-8"
#define POLICY_HEADER "Content-Security-Policy" /* unless it is added, no script may run */
#define HTML_TYPE "text/html; charset=utf-8"

/* Returns false, having replied, if the request is refused. An open route needs no token. */
bool http_admit(struct connection *connection, const struct server_options *options, bool is_open);

/* Adds a header to the coming reply. */
void http_add_header(struct connection *connection, const char *name, const char *value);

/* Takes `body`, which is from malloc() or NULL. */
void http_reply(struct connection *connection, int status, const char *type, char *body,
		size_t size);

/* Replies with an error, and the reason as text. */
printf_like(3, 4) void http_refuse(struct connection *connection, int status, const char *format,
				   ...);
