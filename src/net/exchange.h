/* One request and its answer, on a connection of their own: direct, or through a proxy. */
#pragma once

#include <event2/dns.h>

#include "net/http_request.h"
#include "net/tls.h"
#include "net/url.h"

struct exchange;

/* All is borrowed. The request's own `url` is not used. */
struct exchange_options {
	struct event_base *events;
	struct evdns_base *resolver;
	const struct tls_config *tls; /* for https */
	const struct url *url;
	const struct http_request *request;
};

struct exchange_answer {
	int status; /* 0 until the headers have arrived */
	char *location;
	uint64_t retry_after; /* how long the server asks to be left alone, or 0 */
	bool is_gzipped;
	struct evbuffer *body; /* the caller drains it */
};

struct exchange *exchange_create(const struct exchange_options *options, struct error *err);
void exchange_destroy(struct exchange *exchange);

/* Call it first, and while it is pending, after each turn of the loop and at the deadline. */
enum http_state exchange_advance(struct exchange *exchange, struct error *err);
uint64_t exchange_deadline(const struct exchange *exchange);

const struct exchange_answer *exchange_answer(const struct exchange *exchange);
