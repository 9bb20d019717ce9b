/* Who may ask, and the form of replies. */
#pragma once

#include "server/connection.h"
#include "server/server.h"

#define TEXT_TYPE "text/plain; charset=utf-8"

/* Returns false, having replied, if the request is refused. An open route needs no token. */
bool http_admit(struct connection *connection, const struct server_options *options, bool is_open);

/* Replies with 200. `headers` are extra lines that each end in CRLF, or NULL. */
void http_reply(struct connection *connection, const char *type, const char *headers,
		const char *body, size_t size);

/* Replies with an error, and the reason as text. */
printf_like(3, 4) void http_refuse(struct connection *connection, enum http_status status,
				   const char *format, ...);
