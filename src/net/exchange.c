#include "net/exchange.h"

#include <event2/http.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/proxy.h"
#include "net/relay.h"
#include "net/resolver.h"

#define MAX_HEADERS (256 * KIB)
/* How long an address gets to accept the connection, if the host has more to try. */
#define ADDRESS_TIME (2 * SECOND)
/* libevent's own time-outs cannot be turned off. */
#define NEVER_SECONDS (365 * 24 * 3600)
#define HTTP_PROXY_AUTHENTICATION 407

struct exchange {
	struct exchange_options options;
	struct url proxy; /* zeroed for none */
	uint64_t started;
	struct resolution resolution;
	size_t addresses_tried;
	struct evhttp_connection *connection;
	struct relay *relay;
	enum relay_state relay_state;
	struct error relay_error;

	/* Of the request in flight, which is first a CONNECT if https goes through a proxy. */
	bool is_tunnelling;
	bool is_complete, has_failed;
	enum evhttp_request_error failure;
	int failure_errno;
	int proxy_status; /* of an answer that is the proxy's own */
	uint64_t announced_size;
	struct exchange_answer answer;
};

static const struct url *first_hop(const struct exchange *exchange)
{
	return exchange->proxy.host ? &exchange->proxy : exchange->options.url;
}

/* ---- libevent's callbacks, which only take notes ---- */

/* It is a number of seconds, or a date. A date counts from the server's own clock. */
static uint64_t retry_after_of(const struct evkeyvalq *headers)
{
	static const char date_format[] = "%a, %d %b %Y %T GMT";
	const char *value = evhttp_find_header(headers, "Retry-After") ?: "";
	struct tm then = {}, now = {};
	uint64_t seconds = 0;

	if (!text_to_u64(value, &seconds) && strptime(value, date_format, &then)) {
		bool has_date =
			strptime(evhttp_find_header(headers, "Date") ?: "", date_format, &now);

		seconds = MAX(timegm(&then) - (has_date ? timegm(&now) : time(NULL)), 0);
	}
	return MIN(seconds, (uint64_t)NEVER_SECONDS) * SECOND;
}

static int on_headers(struct evhttp_request *request, void *data)
{
	struct exchange *exchange = data;
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	int status = evhttp_request_get_response_code(request);

	if (status == 100)
		return 0;
	if (exchange->is_tunnelling ||
	    (exchange->proxy.host && status == HTTP_PROXY_AUTHENTICATION)) {
		exchange->proxy_status = status;
		return 0;
	}
	exchange->answer.status = status;
	exchange->answer.location = mem_strdup(evhttp_find_header(headers, "Location"));
	exchange->answer.retry_after = retry_after_of(headers);
	exchange->answer.is_gzipped =
		!strcasecmp(evhttp_find_header(headers, "Content-Encoding") ?: "", "gzip");
	text_to_u64(evhttp_find_header(headers, "Content-Length") ?: "0",
		    &exchange->announced_size);
	return 0;
}

static void on_body(struct evhttp_request *request, void *data)
{
	struct exchange *exchange = data;

	if (exchange->answer.status)
		evbuffer_add_buffer(exchange->answer.body,
				    evhttp_request_get_input_buffer(request));
}

static void on_failure(enum evhttp_request_error failure, void *data)
{
	((struct exchange *)data)->failure = failure;
}

static void on_end(struct evhttp_request *request, void *data)
{
	struct exchange *exchange = data;

	exchange->failure_errno = errno;
	exchange->is_complete = request && evhttp_request_get_response_code(request);
	exchange->has_failed = !exchange->is_complete;
}

/* ---- Requests ---- */

static void add_unless_present(struct evkeyvalq *headers, const char *name, const char *value)
{
	if (value && !evhttp_find_header(headers, name))
		evhttp_add_header(headers, name, value);
}

static int add_given_headers(struct evkeyvalq *headers, const string_vec *lines, struct error *err)
{
	vec_for_each(line, lines) {
		scoped_free char *name = mem_strdup(*line);
		char *value = name;

		strsep(&value, ":");
		if (!value || evhttp_add_header(headers, name, value + strspn(value, " \t")))
			return error_set(err, "a header is not of the form Name: value");
	}
	return 0;
}

static int fill_request(const struct exchange *exchange, struct evhttp_request *request,
			const char *authority, struct error *err)
{
	const struct http_request *wanted = exchange->options.request;
	const struct url *url = exchange->options.url;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	if (!exchange->is_tunnelling) {
		if (add_given_headers(headers, &wanted->headers, err))
			return -1;
		add_unless_present(headers, "Authorization", url->authorization);
		add_unless_present(headers, "Accept-Encoding", "gzip");
		if (wanted->body && evbuffer_add(evhttp_request_get_output_buffer(request),
						 wanted->body, wanted->body_size))
			return error_errno(err, "make a request");
	}
	if (exchange->is_tunnelling || !url->is_https)
		add_unless_present(headers, "Proxy-Authorization", exchange->proxy.authorization);
	add_unless_present(headers, "Host", authority);
	add_unless_present(headers, "User-Agent", "ctrprof/" VERSION);
	return 0;
}

static char *request_target(const struct exchange *exchange)
{
	const struct url *url = exchange->options.url;

	if (exchange->is_tunnelling)
		return mem_printf("%s%s", url->authority, url->port == 443 ? ":443" : "");
	return mem_printf("%s%s", exchange->proxy.host && !url->is_https ? url->origin : "",
			  url->target);
}

static int queue_request(struct exchange *exchange, struct error *err)
{
	struct evhttp_request *request = evhttp_request_new(on_end, exchange);
	scoped_free char *target = request_target(exchange);
	enum evhttp_cmd_type method = exchange->is_tunnelling		? EVHTTP_REQ_CONNECT
				      : exchange->options.request->body ? EVHTTP_REQ_POST
									: EVHTTP_REQ_GET;

	if (!request)
		return error_errno(err, "make a request");
	if (fill_request(exchange, request,
			 exchange->is_tunnelling ? target : exchange->options.url->authority,
			 err)) {
		evhttp_request_free(request);
		return -1;
	}
	evhttp_request_set_header_cb(request, on_headers);
	evhttp_request_set_chunked_cb(request, on_body);
	evhttp_request_set_error_cb(request, on_failure);
	exchange->is_complete = exchange->has_failed = false;
	if (evhttp_make_request(exchange->connection, request, method, target))
		return error_errno(err, "make a request");
	return 0;
}

/* ---- The connection ---- */

static void disconnect(struct exchange *exchange)
{
	relay_destroy(take_ptr(exchange->relay));
	if (exchange->connection)
		evhttp_connection_free(take_ptr(exchange->connection));
}

static int start_tls(struct exchange *exchange, struct error *err)
{
	return relay_start_tls(exchange->relay, exchange->options.tls, exchange->options.url->host,
			       err);
}

static int connect_to_next(struct exchange *exchange, struct error *err)
{
	const struct exchange_options *options = &exchange->options;
	const char *address =
		exchange->resolution.addresses.items[exchange->addresses_tried++].text;

	disconnect(exchange);
	exchange->connection = evhttp_connection_base_new(options->events, options->resolver,
							  address, first_hop(exchange)->port);
	if (!exchange->connection)
		return error_errno(err, "make a connection");
	evhttp_connection_set_timeout(exchange->connection, NEVER_SECONDS);
	evhttp_connection_set_max_headers_size(exchange->connection, MAX_HEADERS);
	evhttp_connection_set_max_body_size(exchange->connection,
					    (ssize_t)options->request->max_size);
	/* As the address is numeric, this opens the socket before it returns. */
	if (queue_request(exchange, err))
		return -1;
	if (exchange->has_failed) {
		error_format(&exchange->relay_error, exchange->failure_errno, "connect");
		exchange->relay_state = RELAY_UNREACHABLE;
		return 0;
	}
	exchange->relay_state = RELAY_CONNECTING;
	exchange->relay =
		relay_create(evhttp_connection_get_bufferevent(exchange->connection), err);
	if (!exchange->relay)
		return -1;
	return options->url->is_https && !exchange->is_tunnelling ? start_tls(exchange, err) : 0;
}

static bool has_more_addresses(const struct exchange *exchange)
{
	return exchange->addresses_tried < exchange->resolution.addresses.count;
}

static bool needs_next_address(const struct exchange *exchange)
{
	return has_more_addresses(exchange) &&
	       (!exchange->relay || exchange->relay_state == RELAY_UNREACHABLE ||
		(exchange->relay_state == RELAY_CONNECTING &&
		 clock_now() >= exchange_deadline(exchange)));
}

static enum http_state refuse_by_proxy(const struct exchange *exchange, struct error *err)
{
	int status = exchange->proxy_status;

	error_format(
		err, 0, "the proxy %s answered with status %d%s", exchange->proxy.origin, status,
		status == HTTP_PROXY_AUTHENTICATION ? ": its URL needs the right USER:PASSWORD@"
						    : "");
	return status >= HTTP_INTERNAL ? HTTP_BROKEN : HTTP_FAILED;
}

static enum http_state enter_tunnel(struct exchange *exchange, struct error *err)
{
	/* Otherwise libevent would connect again, and send the request in the clear. */
	if (bufferevent_getfd(evhttp_connection_get_bufferevent(exchange->connection)) < 0) {
		error_format(err, 0, "the proxy %s closed the tunnel", exchange->proxy.origin);
		return HTTP_BROKEN;
	}
	exchange->is_tunnelling = false;
	return start_tls(exchange, err) || queue_request(exchange, err) ? HTTP_FAILED
									: HTTP_PENDING;
}

/* ---- Outcomes ---- */

static enum http_state fail_on_network(const struct exchange *exchange, const char *why,
				       struct error *err)
{
	if (exchange->proxy.host)
		error_format(err, 0, "through the proxy %s: %s", exchange->proxy.origin, why);
	else
		error_format(err, 0, "%s", why);
	return HTTP_BROKEN;
}

static enum http_state explain_failure(const struct exchange *exchange, struct error *err)
{
	uint64_t max_size = exchange->options.request->max_size;

	if (exchange->failure == EVREQ_HTTP_INVALID_HEADER)
		error_format(err, 0, "its answer is not valid HTTP");
	else if (exchange->failure == EVREQ_HTTP_DATA_TOO_LONG)
		error_format(err, 0, "its answer is larger than %lu bytes%s", max_size,
			     exchange->announced_size > max_size ? "" : ", or is malformed");
	else
		return fail_on_network(exchange,
				       "the connection closed before the answer was complete", err);
	return HTTP_FAILED;
}

static enum http_state check_network(const struct exchange *exchange, struct error *err)
{
	const struct resolution *resolution = &exchange->resolution;
	struct error why;

	if (resolution->is_done && !resolution->addresses.count)
		error_format(&why, 0, "look up %s: %s", resolution->host,
			     evutil_gai_strerror(resolution->failure));
	else if (exchange->relay_state == RELAY_UNREACHABLE ||
		 (exchange->relay_state == RELAY_BROKEN && exchange->has_failed))
		why = exchange->relay_error;
	else if (exchange->has_failed)
		return explain_failure(exchange, err);
	else if (clock_now() >= exchange_deadline(exchange))
		error_format(&why, 0, "%s for %g s",
			     resolution->is_done ? "no answer" : "no answer from DNS",
			     clock_seconds(exchange->options.request->idle_time));
	else
		return HTTP_PENDING;
	return fail_on_network(exchange, why.text, err);
}

enum http_state exchange_advance(struct exchange *exchange, struct error *err)
{
	if (exchange->proxy_status && exchange->proxy_status / 100 != 2)
		return refuse_by_proxy(exchange, err);
	if (exchange->proxy_status && exchange->is_tunnelling) {
		enum http_state state = enter_tunnel(exchange, err);

		if (state != HTTP_PENDING)
			return state;
	}
	if (exchange->is_complete)
		return HTTP_DONE;
	if (exchange->relay)
		exchange->relay_state = relay_advance(exchange->relay, &exchange->relay_error);
	if (exchange->relay_state == RELAY_INSECURE) {
		*err = exchange->relay_error;
		return HTTP_FAILED;
	}
	while (needs_next_address(exchange))
		if (connect_to_next(exchange, err))
			return HTTP_FAILED;
	return check_network(exchange, err);
}

uint64_t exchange_deadline(const struct exchange *exchange)
{
	uint64_t time = exchange->options.request->idle_time;

	if (exchange->relay_state == RELAY_CONNECTING && has_more_addresses(exchange))
		time = MIN(time ?: ADDRESS_TIME, ADDRESS_TIME);
	if (!time)
		return UINT64_MAX;
	return (exchange->relay ? relay_last_progress(exchange->relay) : exchange->started) + time;
}

const struct exchange_answer *exchange_answer(const struct exchange *exchange)
{
	return &exchange->answer;
}

struct exchange *exchange_create(const struct exchange_options *options, struct error *err)
{
	scoped_free struct exchange *exchange = mem_new(struct exchange);

	if (proxy_choose(&exchange->proxy, options->url, err))
		return NULL;
	exchange->options = *options;
	exchange->started = clock_now();
	exchange->is_tunnelling = exchange->proxy.host && options->url->is_https;
	exchange->answer.body = evbuffer_new();
	if (!exchange->answer.body) {
		url_deinit(&exchange->proxy);
		return error_errno_null(err, "make a request");
	}
	resolution_start(&exchange->resolution, options->resolver, first_hop(exchange)->host);
	return take_ptr(exchange);
}

void exchange_destroy(struct exchange *exchange)
{
	if (!exchange)
		return;
	disconnect(exchange);
	resolution_deinit(&exchange->resolution);
	url_deinit(&exchange->proxy);
	evbuffer_free(exchange->answer.body);
	free(exchange->answer.location);
	free(exchange);
}
