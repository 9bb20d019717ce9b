/* Pyroscope: its Push API, which is `pyroscope_protocol`, and profiles for it to scrape. */
#pragma once

#include "export/protocol.h"

/*
 * Appends one gzipped pprof profile of all containers, with one kind of sample. Each sample has its
 * container's labels.
 */
void pyroscope_write_scraped(const struct profile *profile, const struct grouping *grouping,
			     struct buffer *out);
