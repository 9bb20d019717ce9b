/* A TLS client over memory buffers, by Mbed TLS 2.28 or 3. It does no I/O and never blocks. */
#pragma once

#include <event2/buffer.h>

#include "base/error.h"

struct tls_config;
struct tls;

/* `ca_file` is as for trust_load(). */
struct tls_config *tls_config_create(const char *ca_file, struct error *err);
void tls_config_destroy(struct tls_config *config);

/* The server's certificate must be for `host`. The two buffers hold records, and are borrowed. */
struct tls *tls_create(const struct tls_config *config, const char *host,
		       struct evbuffer *from_server, struct evbuffer *to_server, struct error *err);
void tls_destroy(struct tls *tls);

enum tls_state {
	TLS_OPEN,
	TLS_CLOSED,
	TLS_FAILED,
};

/*
 * Goes as far as the records that have arrived allow. Once the server is verified, it encrypts all
 * of `to_send`, and decrypts into `received`.
 */
enum tls_state tls_advance(struct tls *tls, struct evbuffer *to_send, struct evbuffer *received,
			   struct error *err);
