/*
 * A sample's spans in a recording. They are a field of pprof's Sample that other readers skip.
 *
 * Only their proportions are stored, since the sample has the exact total. For waits even those
 * are rounded, which makes the field several times smaller.
 */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* `origin` is the profile's start, in milliseconds. */
void pprof_times_write(const struct profile_sample *sample, uint64_t origin, struct buffer *out);

/* Replaces `spans`, whose counts must then be scaled. False if it is damaged, or has over `most`.
 */
bool pprof_times_read(struct cursor bytes, uint64_t origin, size_t most, span_vec *spans);
