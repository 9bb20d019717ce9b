#include "server/http.h"

#include <event2/buffer.h>
#include <stdarg.h>

#include "base/text.h"

void http_add_header(struct connection *connection, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(connection_request(connection)), name,
			  value);
}

static void free_body(const void *body, size_t size, void *unused)
{
	free((void *)body);
}

void http_reply(struct connection *connection, int status, const char *type, char *body,
		size_t size)
{
	struct evhttp_request *request = connection_request(connection);

	http_add_header(connection, "Content-Type", type);
	http_add_header(connection, "X-Content-Type-Options", "nosniff");
	http_add_header(connection, "Cache-Control", "no-store");
	if (!evhttp_find_header(evhttp_request_get_output_headers(request), POLICY_HEADER))
		http_add_header(connection, POLICY_HEADER,
				"default-src 'none'; style-src 'unsafe-inline'");
	if (!size || evhttp_request_get_command(request) == EVHTTP_REQ_HEAD ||
	    evbuffer_add_reference(evhttp_request_get_output_buffer(request), body, size, free_body,
				   NULL))
		free(body);
	connection_send(connection, status);
}

void http_refuse(struct connection *connection, int status, const char *format, ...)
{
	struct buffer body = {};
	struct error message;
	va_list args;

	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	for (char *rest = message.text, *line; (line = strsep(&rest, "\n"));) {
		text_add_printable(&body, line);
		buffer_add_string(&body, "\n");
	}
	http_add_header(connection, "X-Go-Pprof", "1"); /* with this, pprof shows the message */
	if (status == HTTP_SERVUNAVAIL)
		http_add_header(connection, "Retry-After", "5");
	if (status != HTTP_BADREQUEST && status != HTTP_NOTFOUND)
		http_add_header(connection, "Connection", "close");
	http_reply(connection, status, TEXT_TYPE, body.items, body.count);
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
	struct evhttp_request *request = connection_request(connection);
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	const char *host = evhttp_find_header(headers, "Host");

	if (options->listener->is_loopback && host && !listener_is_loopback_host(host)) {
		http_refuse(connection, HTTP_FORBIDDEN,
			    "on loopback, the Host header must be localhost or a loopback address");
	} else if (!is_open && options->token &&
		   !has_token(evhttp_find_header(headers, "Authorization") ?: "", options->token)) {
		http_add_header(connection, "WWW-Authenticate", "Basic realm=\"ctrprof\"");
		http_refuse(
			connection, HTTP_UNAUTHORIZED,
			"give the token as \"Authorization: Bearer TOKEN\", or as any user's password");
	} else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		http_add_header(connection, "Allow", "GET, HEAD");
		http_refuse(connection, HTTP_BADMETHOD, "only GET and HEAD are allowed");
	} else {
		return true;
	}
	return false;
}
