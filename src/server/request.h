/* Parses the head of an HTTP/1 request: the request line and the headers. No route reads a body. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define MAX_HEAD_SIZE 16384

enum http_status {
	STATUS_OK = 200,
	STATUS_BAD_REQUEST = 400,
	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_NOT_FOUND = 404,
	STATUS_BAD_METHOD = 405,
	STATUS_TOO_LARGE = 413,
	STATUS_UNAVAILABLE = 503,
};

enum http_method {
	METHOD_OTHER,
	METHOD_GET,
	METHOD_HEAD,
};

/* Zeroed is empty. It owns its strings, and those that the request lacks are NULL. */
struct request {
	enum http_method method;
	char *path, *query; /* still percent-encoded */
	char *host, *authorization;
	bool keep_alive; /* false if it has a body: we could not find the next request */
};

/* The size of the head at the start of `bytes`, with its blank line. 0 if it is incomplete. */
size_t request_head_size(const char *bytes, size_t size);

/* Returns STATUS_OK, or else the status to refuse the request with, and the reason in `err`. */
enum http_status request_parse(struct request *request, const char *head, size_t size,
			       struct error *err);
void request_deinit(struct request *request);
