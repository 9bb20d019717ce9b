#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define GZIP_MAGIC "\x1f\x8b"

/* Both append to `out`. */
void gzip_compress(const void *bytes, size_t size, struct buffer *out);
int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out,
		struct error *err);
