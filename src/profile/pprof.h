/* Recordings. A recording is a standard pprof file; docs/formats.md gives its labels. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

#define PPROF_FORMAT_VERSION 2

/* These append it, gzipped or not. */
void pprof_write(const struct profile *profile, struct buffer *out);
void pprof_write_plain(const struct profile *profile, struct buffer *out);

/* From bytes that are no longer gzipped. Samples with no labels go to a container called `name`. */
struct profile *pprof_read(const void *bytes, size_t size, const char *name, struct error *err);
