/* What a cgroup's memory controller says, on v1 or v2. */
#pragma once

#include "container/settings.h"
#include "profile/profile.h"

/* The hierarchy that has the controller. */
static inline int memory_use_slot(const struct hierarchies *hierarchies)
{
	return hierarchies->slots[SLOT_MEMORY].mount_point ? SLOT_MEMORY : SLOT_V2;
}

/*
 * `path` is in that hierarchy. The reading is not measured if the cgroup is gone, or lacks the
 * controller. Its `limit_cgroup` is borrowed from the buffer. `last` may be NULL; if it
 * shows that the cgroup has been idle, most files are not read again.
 */
struct profile_reading memory_use_read(const struct hierarchies *hierarchies,
				       struct settings *settings, const char *path,
				       const struct profile_reading *last,
				       struct buffer *limit_cgroup);
