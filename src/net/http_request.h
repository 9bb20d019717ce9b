/* What the HTTP client is asked for, and how far it has come. */
#pragma once

#include "base/vec.h"

/* All that it points to is borrowed until its transfer is destroyed. */
struct http_request {
	const char *url;
	string_vec headers; /* each "Name: value". They follow no redirect to another origin */
	const void *body;   /* if there is one, the method is POST and no redirect is followed */
	size_t body_size;
	uint64_t idle_time; /* how long the server may be silent; 0 for ever */
	uint64_t max_size;  /* of the answer's body, decompressed */
};

enum http_state {
	HTTP_PENDING,
	HTTP_DONE,   /* with any status */
	HTTP_BROKEN, /* the network failed, so another try may succeed */
	HTTP_FAILED,
};
