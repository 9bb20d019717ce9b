#include "net/http_client.h"

#include <event2/event.h>
#include <zlib.h>

#include "base/clock.h"
#include "net/exchange.h"
#include "net/resolver.h"

#define MAX_REDIRECTS 10
#define BLOCK_SIZE (16 * KIB)
#define GZIP_WINDOW (16 + MAX_WBITS)

struct http_client {
	struct event_base *events;
	struct event *alarm;
	struct evdns_base *resolver;
	const char *ca_file;
	struct tls_config *tls;
	VEC(struct http_transfer *) transfers;
};

struct http_transfer {
	struct http_client *client;
	struct http_request request;
	struct url url;
	struct exchange *exchange; /* while it is pending */
	unsigned int redirects;
	enum http_state state;
	struct error error;
	int status;
	uint64_t retry_after;
	struct buffer body;
	uint64_t size; /* of the body so far */
	z_stream gzip;
	bool is_inflating; /* a gzip stream has begun and not ended */
};

/* ---- The body ---- */

static int add_to_body(struct http_transfer *transfer, const void *bytes, size_t size,
		       struct error *err)
{
	transfer->size += size;
	if (transfer->size > transfer->request.max_size)
		return error_set(err, "its answer is larger than %lu bytes",
				 transfer->request.max_size);
	buffer_add(&transfer->body, bytes, size);
	return 0;
}

static int inflate_to_body(struct http_transfer *transfer, uint8_t *bytes, size_t size,
			   struct error *err)
{
	z_stream *gzip = &transfer->gzip;
	uint8_t block[BLOCK_SIZE];

	if (!gzip->state && inflateInit2(gzip, GZIP_WINDOW) != Z_OK)
		return error_set(err, "there is no memory to decompress its answer");
	gzip->next_in = bytes;
	gzip->avail_in = size;
	do {
		gzip->next_out = block;
		gzip->avail_out = sizeof(block);

		int result = inflate(gzip, Z_NO_FLUSH);

		if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
			return error_set(err, "its answer is not valid gzip");
		if (add_to_body(transfer, block, sizeof(block) - gzip->avail_out, err))
			return -1;
		transfer->is_inflating = result != Z_STREAM_END;
	} while (transfer->is_inflating && !gzip->avail_out);
	return 0;
}

static int take_body(struct http_transfer *transfer, const struct exchange_answer *answer,
		     struct error *err)
{
	uint8_t block[BLOCK_SIZE];

	for (int size; (size = evbuffer_remove(answer->body, block, sizeof(block))) > 0;)
		if (answer->is_gzipped ? inflate_to_body(transfer, block, size, err)
				       : add_to_body(transfer, block, size, err))
			return -1;
	return 0;
}

/* ---- A transfer ---- */

static int start_exchange(struct http_transfer *transfer, struct error *err)
{
	struct http_client *client = transfer->client;

	if (transfer->url.is_https && !client->tls &&
	    !(client->tls = tls_config_create(client->ca_file, err)))
		return -1;
	transfer->exchange = exchange_create(
		&(struct exchange_options){ client->events, client->resolver, client->tls,
					    &transfer->url, &transfer->request },
		err);
	return transfer->exchange ? 0 : -1;
}

static bool is_redirect(const struct http_transfer *transfer, const struct exchange_answer *answer)
{
	return answer->status / 100 == 3 && answer->location && !transfer->request.body;
}

static int follow_redirect(struct http_transfer *transfer, struct error *err)
{
	scoped_free char *location = mem_strdup(exchange_answer(transfer->exchange)->location);
	scoped_free char *origin = mem_strdup(transfer->url.origin);

	exchange_destroy(take_ptr(transfer->exchange));
	if (++transfer->redirects > MAX_REDIRECTS)
		return error_set(err, "more than %d redirects", MAX_REDIRECTS);
	if (url_follow(&transfer->url, location, err))
		return -1;
	if (strcasecmp(origin, transfer->url.origin) != 0)
		transfer->request.headers = (string_vec){};
	return start_exchange(transfer, err);
}

static enum http_state advance(struct http_transfer *transfer, struct error *err)
{
	enum http_state state = exchange_advance(transfer->exchange, err);

	while (is_redirect(transfer, exchange_answer(transfer->exchange))) {
		if (follow_redirect(transfer, err))
			return HTTP_FAILED;
		state = exchange_advance(transfer->exchange, err);
	}

	const struct exchange_answer *answer = exchange_answer(transfer->exchange);

	transfer->status = answer->status;
	transfer->retry_after = answer->retry_after;
	if (take_body(transfer, answer, err))
		return HTTP_FAILED;
	if (state != HTTP_DONE || !transfer->is_inflating)
		return state;
	error_format(err, 0, "its compressed answer is truncated");
	return HTTP_BROKEN;
}

static void set_state(struct http_transfer *transfer, enum http_state state,
		      const struct error *why)
{
	transfer->state = state;
	if (state == HTTP_BROKEN || state == HTTP_FAILED)
		error_format(&transfer->error, 0, "%s: %s", transfer->url.origin, why->text);
	if (state != HTTP_PENDING)
		exchange_destroy(take_ptr(transfer->exchange));
}

struct http_transfer *http_transfer_start(struct http_client *client,
					  const struct http_request *request)
{
	struct http_transfer *transfer = mem_new(struct http_transfer);
	struct error why;

	transfer->client = client;
	transfer->request = *request;
	vec_push(&client->transfers, transfer);
	if (url_parse(&transfer->url, request->url, 0, &transfer->error))
		transfer->state = HTTP_FAILED;
	else if (start_exchange(transfer, &why))
		set_state(transfer, HTTP_FAILED, &why);
	else
		set_state(transfer, advance(transfer, &why), &why);
	return transfer;
}

void http_transfer_destroy(struct http_transfer *transfer)
{
	if (!transfer)
		return;
	for (size_t i = 0; i < transfer->client->transfers.count; i++)
		if (transfer->client->transfers.items[i] == transfer)
			vec_remove_unordered(&transfer->client->transfers, i);
	exchange_destroy(transfer->exchange);
	url_deinit(&transfer->url);
	inflateEnd(&transfer->gzip);
	vec_free(&transfer->body);
	free(transfer);
}

enum http_state http_transfer_state(const struct http_transfer *transfer, struct error *err)
{
	if (transfer->state == HTTP_BROKEN || transfer->state == HTTP_FAILED)
		*err = transfer->error;
	return transfer->state;
}

int http_transfer_status(const struct http_transfer *transfer)
{
	return transfer->status;
}

uint64_t http_transfer_retry_after(const struct http_transfer *transfer)
{
	return transfer->retry_after;
}

const char *http_transfer_origin(const struct http_transfer *transfer)
{
	return transfer->url.origin ?: "";
}

struct buffer *http_transfer_body(struct http_transfer *transfer)
{
	return &transfer->body;
}

/* ---- The client ---- */

bool http_client_wait(struct http_client *client, uint64_t deadline)
{
	uint64_t wake = deadline;
	struct error why;

	if (clock_now() >= deadline)
		return false;
	vec_for_each(transfer, &client->transfers)
		if ((*transfer)->exchange)
			wake = MIN(wake, exchange_deadline((*transfer)->exchange));

	long ms = clock_ms_until(wake);

	evtimer_add(client->alarm, (&(struct timeval){ ms / 1000, ms % 1000 * 1000 }));
	event_base_loop(client->events, EVLOOP_ONCE);
	vec_for_each(transfer, &client->transfers)
		if ((*transfer)->exchange)
			set_state(*transfer, advance(*transfer, &why), &why);
	return true;
}

static void on_alarm(evutil_socket_t fd, short what, void *data)
{
}

/* See relay.h for why it does without epoll. */
static struct event_base *create_events(void)
{
	struct event_config *config = event_config_new();
	struct event_base *events = NULL;

	if (!config)
		return NULL;
	if (!event_config_avoid_method(config, "epoll"))
		events = event_base_new_with_config(config);
	event_config_free(config);
	return events;
}

struct http_client *http_client_create(const char *ca_file, struct error *err)
{
	struct http_client *client = mem_new(struct http_client);

	client->ca_file = ca_file;
	if ((client->events = create_events()) &&
	    (client->alarm = evtimer_new(client->events, on_alarm, NULL)) &&
	    (client->resolver = resolver_create(client->events)))
		return client;
	error_format(err, errno, "start an HTTP client");
	http_client_destroy(client);
	return NULL;
}

void http_client_set_tls(struct http_client *client, struct tls_config *tls)
{
	client->tls = tls;
}

void http_client_destroy(struct http_client *client)
{
	if (!client)
		return;
	if (client->resolver) {
		/* A lookup that was cancelled is freed by its callback. */
		event_base_loop(client->events, EVLOOP_NONBLOCK);
		evdns_base_free(client->resolver, false);
	}
	if (client->alarm)
		event_free(client->alarm);
	if (client->events)
		event_base_free(client->events);
	tls_config_destroy(client->tls);
	vec_free(&client->transfers);
	free(client);
}
