/* A reading of a container's memory, as a message in a recording. docs/formats.md has its fields.
 */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* With its strings as indexes in the file's table. */
struct stored_reading {
	struct profile_reading reading;
	uint64_t limit_cgroup, victim;
};

void pprof_reading_write(const struct stored_reading *stored, struct buffer *out);

/* False if it is malformed. */
bool pprof_reading_read(struct cursor bytes, struct stored_reading *stored);
