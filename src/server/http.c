#include "server/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stdarg.h>
#include <sys/resource.h>

#include "base/text.h"

/* Descriptors are numbered from the lowest that is free, so a connection's is their count. */
#define MAX_CONNECTIONS 256
#define MAX_DESCRIPTORS 1024 /* past this, connections wait in the kernel */
#define MAX_HEADERS 16384
#define IDLE_SECONDS 10

static void resume_accepting(int fd, short what, void *listener)
{
	evconnlistener_enable(listener);
}

/* Or it would spin until a descriptor is free. */
static void pause_accepting(struct evconnlistener *listener, void *unused)
{
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
			listener, &(struct timeval){ .tv_usec = 100000 });
}

struct evhttp *http_create(struct event_base *events, const struct listener *listener,
			   http_handler *handle, void *context)
{
	struct evhttp *http = evhttp_new(events);
	struct evhttp_bound_socket *bound =
		http ? evhttp_accept_socket_with_handle(http, listener->fd) : NULL;

	if (!bound)
		return NULL;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_DESCRIPTORS, MAX_DESCRIPTORS });
	evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), pause_accepting);
	evhttp_set_max_headers_size(http, MAX_HEADERS);
	evhttp_set_max_body_size(http, MAX_HEADERS);
	evhttp_set_timeout(http, IDLE_SECONDS);
	evhttp_set_allowed_methods(http, UINT16_MAX);
	evhttp_set_gencb(http, handle, context);
	return http;
}

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static void free_body(const void *body, size_t size, void *unused)
{
	free((void *)body);
}

void http_reply(struct evhttp_request *request, int status, const char *type, char *body,
		size_t size)
{
	add_header(request, "Content-Type", type);
	add_header(request, "X-Content-Type-Options", "nosniff");
	add_header(request, "Cache-Control", "no-store");
	add_header(
		request, "Content-Security-Policy",
		text_after(type, "image/svg")
			? "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
			: "default-src 'none'; style-src 'unsafe-inline'");
	if (!size || evhttp_request_get_command(request) == EVHTTP_REQ_HEAD ||
	    evbuffer_add_reference(evhttp_request_get_output_buffer(request), body, size, free_body,
				   NULL))
		free(body);
	evhttp_send_reply(request, status, NULL, NULL);
}

void http_refuse(struct evhttp_request *request, int status, const char *format, ...)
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
	add_header(request, "X-Go-Pprof", "1"); /* with this, pprof shows the message */
	if (status == HTTP_SERVUNAVAIL)
		add_header(request, "Retry-After", "5");
	if (status != HTTP_BADREQUEST && status != HTTP_NOTFOUND)
		add_header(request, "Connection", "close");
	http_reply(request, status, TEXT_TYPE, body.items, body.count);
}

static int socket_of(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	return connection ? bufferevent_getfd(evhttp_connection_get_bufferevent(connection)) : -1;
}

bool http_is_abandoned(struct evhttp_request *request)
{
	struct pollfd client = { socket_of(request), POLLRDHUP, 0 };

	return client.fd < 0 || poll(&client, 1, 0) > 0;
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

/* A browser can give it only as a password. The time that this takes says nothing of the token. */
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

bool http_admit(struct evhttp_request *request, const struct server_options *options, bool is_open)
{
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	const char *host = evhttp_find_header(headers, "Host");

	if (socket_of(request) >= MAX_CONNECTIONS) {
		http_refuse(request, HTTP_SERVUNAVAIL, "too many connections: the limit is %d",
			    MAX_CONNECTIONS);
	} else if (options->listener->is_loopback && host && !listener_is_loopback_host(host)) {
		http_refuse(request, HTTP_FORBIDDEN,
			    "on loopback, the Host header must be localhost or a loopback address");
	} else if (!is_open && options->token &&
		   !has_token(evhttp_find_header(headers, "Authorization") ?: "", options->token)) {
		add_header(request, "WWW-Authenticate", "Basic realm=\"ctrprof\"");
		http_refuse(
			request, HTTP_UNAUTHORIZED,
			"give the token as \"Authorization: Bearer TOKEN\", or as any user's password");
	} else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		add_header(request, "Allow", "GET, HEAD");
		http_refuse(request, HTTP_BADMETHOD, "only GET and HEAD are allowed");
	} else {
		return true;
	}
	return false;
}
