#include "server/http.h"

#include <stdarg.h>

#include "base/text.h"

static const struct {
	const char *reason, *headers;
} statuses[] = {
	[STATUS_OK] = { "OK", "" },
	[STATUS_BAD_REQUEST] = { "Bad Request", "" },
	[STATUS_UNAUTHORIZED] = { "Unauthorized", "WWW-Authenticate: Basic realm=\"ctrprof\"\r\n" },
	[STATUS_FORBIDDEN] = { "Forbidden", "" },
	[STATUS_NOT_FOUND] = { "Not Found", "" },
	[STATUS_BAD_METHOD] = { "Method Not Allowed", "Allow: GET, HEAD\r\n" },
	[STATUS_TOO_LARGE] = { "Request Entity Too Large", "" },
	[STATUS_UNAVAILABLE] = { "Service Unavailable", "Retry-After: 5\r\n" },
};

static void send_reply(struct connection *connection, enum http_status status, const char *type,
		       const char *headers, const char *body, size_t size)
{
	const struct request *request = connection_request(connection);
	bool keep_alive =
		request->keep_alive &&
		(status == STATUS_OK || status == STATUS_BAD_REQUEST || status == STATUS_NOT_FOUND);
	struct buffer reply = {};
	char date[64];

	evutil_date_rfc1123(date, sizeof(date), NULL);
	buffer_printf(
		&reply,
		"HTTP/1.1 %d %s\r\n"
		"Date: %s\r\n"
		"Content-Type: %s\r\n"
		"X-Content-Type-Options: nosniff\r\n"
		"Cache-Control: no-store\r\n"
		"Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'%s\r\n",
		status, statuses[status].reason, date, type,
		text_after(type, "image/svg") ? "; script-src 'unsafe-inline'" : "");
	buffer_add_string(&reply, statuses[status].headers);
	buffer_add_string(&reply, headers ?: "");
	buffer_add_string(&reply, keep_alive ? "" : "Connection: close\r\n");
	if (request->method == METHOD_HEAD) {
		buffer_add_string(&reply, "\r\n");
	} else {
		buffer_printf(&reply, "Content-Length: %zu\r\n\r\n", size);
		buffer_add(&reply, body, size);
	}
	connection_send(connection, &reply, keep_alive);
}

void http_reply(struct connection *connection, const char *type, const char *headers,
		const char *body, size_t size)
{
	send_reply(connection, STATUS_OK, type, headers, body, size);
}

void http_refuse(struct connection *connection, enum http_status status, const char *format, ...)
{
	scoped_buffer body = {};
	struct error message;
	va_list args;

	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	for (char *rest = message.text, *line; (line = strsep(&rest, "\n"));) {
		text_add_printable(&body, line);
		buffer_add_string(&body, "\n");
	}
	/* With this header, `go tool pprof` shows the message. */
	send_reply(connection, status, TEXT_TYPE, "X-Go-Pprof: 1\r\n", body.items, body.count);
}

/* Returns the password of USER:PASSWORD in base 64. */
static const char *decode_password(const char *text, struct buffer *decoded)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0;

	buffer_clear(decoded);
	for (int count = 0; *text && strchr(digits, *text); text++) {
		bits = bits << 6 | (uint32_t)(strchr(digits, *text) - digits);
		if ((count += 6) >= 8)
			buffer_add(decoded, &(uint8_t){ bits >> (count -= 8) }, 1);
	}
	return strchr(decoded->items, ':') ? strchr(decoded->items, ':') + 1 : "";
}

/* Browsers can send the token only as a password. The comparison takes constant time. */
static bool has_token(const char *authorization, const char *token)
{
	scoped_buffer decoded = {};
	const char *given = !strncasecmp(authorization, "Bearer ", 7) ? authorization + 7
			    : !strncasecmp(authorization, "Basic ", 6)
				    ? decode_password(authorization + 6, &decoded)
				    : "";
	size_t length = strlen(token), difference = strlen(given) ^ length;

	for (size_t i = 0; given[i]; i++)
		difference |= (uint8_t)(given[i] ^ token[i % length]);
	return !difference;
}

bool http_admit(struct connection *connection, const struct server_options *options, bool is_open)
{
	const struct request *request = connection_request(connection);

	if (options->listener->is_loopback && request->host &&
	    !listener_is_loopback_host(request->host))
		http_refuse(connection, STATUS_FORBIDDEN,
			    "on loopback, the Host header must be localhost or a loopback address");
	else if (!is_open && options->token &&
		 !has_token(request->authorization ?: "", options->token))
		http_refuse(
			connection, STATUS_UNAUTHORIZED,
			"give the token as \"Authorization: Bearer TOKEN\", or as any user's password");
	else if (request->method == METHOD_OTHER)
		http_refuse(connection, STATUS_BAD_METHOD, "only GET and HEAD are allowed");
	else
		return true;
	return false;
}
