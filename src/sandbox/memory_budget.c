#include "sandbox/memory_budget.h"

#include "base/fs.h"
#include "base/text.h"

/* In a container, the mount may begin anywhere along the path, so each level that is there counts.
 */
static uint64_t tightest_limit(const char *mount, char *cgroup, const char *file)
{
	scoped_buffer text = {};
	uint64_t tightest = UINT64_MAX;

	do {
		if (!fs_read(&text, "%s%s/%s", mount, cgroup, file) &&
		    !text_after(text.items, "max"))
			tightest = MIN(tightest, strtoull(text.items, NULL, 10));
	} while (fs_path_up(cgroup));
	return tightest;
}

uint64_t memory_available(void)
{
	uint64_t available = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	scoped_buffer cgroups = {};

	fs_read(&cgroups, "/proc/self/cgroup");
	for (char *rest = cgroups.items, *line; (line = strsep(&rest, "\n"));) {
		char *path = strchr(line, '/');

		if (path && text_after(line, "0::"))
			available = MIN(available,
					tightest_limit("/sys/fs/cgroup", path, "memory.max"));
		else if (path && strstr(line, ":memory:"))
			available = MIN(available, tightest_limit("/sys/fs/cgroup/memory", path,
								  "memory.limit_in_bytes"));
	}
	return available;
}
