/*
 * An HTTP/1.1 client with TLS, proxies, redirects and gzip. It waits on the network and parses what
 * a server sends, so it is for a helper process, which must ignore SIGPIPE.
 *
 * Start any number of transfers, and call http_client_wait() while one is pending. Nothing calls
 * back: between waits, look at each transfer and read what has arrived.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "net/http_request.h"

struct http_client;
struct http_transfer;
struct tls_config;

/* `ca_file` is borrowed. With NULL, the usual CAs are trusted. They are read when first needed. */
struct http_client *http_client_create(const char *ca_file, struct error *err);

/* For a process that cannot read the CAs itself. The client takes it. Call this first. */
void http_client_set_tls(struct http_client *client, struct tls_config *tls);

/* Its transfers must be destroyed first. */
void http_client_destroy(struct http_client *client);

/* Waits until a transfer may have advanced. False if the deadline has passed. */
bool http_client_wait(struct http_client *client, uint64_t deadline);

/* A transfer that cannot start has failed already. */
struct http_transfer *http_transfer_start(struct http_client *client,
					  const struct http_request *request);
void http_transfer_destroy(struct http_transfer *transfer);

/* For a failure, `err` is set, and starts with the server that failed. */
enum http_state http_transfer_state(const struct http_transfer *transfer, struct error *err);

/* 0 until the headers of the final answer have arrived. The body may still fail after that. */
int http_transfer_status(const struct http_transfer *transfer);

/* From the Retry-After header, or 0. */
uint64_t http_transfer_retry_after(const struct http_transfer *transfer);

/* The server that is being asked, for messages. Borrowed until the next wait. */
const char *http_transfer_origin(const struct http_transfer *transfer);

/* The part of the body that has arrived. The caller may clear it. */
struct buffer *http_transfer_body(struct http_transfer *transfer);
