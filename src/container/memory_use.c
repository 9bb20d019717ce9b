#include "container/memory_use.h"

#include "base/fs.h"
#include "base/text.h"
#include "profile/memory.h"

#define NO_LIMIT (1UL << 52) /* v1 writes a larger number for that, and v2 "max" */
#define NEAR_LIMIT 8	     /* within one part in this */

struct control_files {
	const char *usage, *limit, *events;
	const char *anon, *cache, *shmem; /* in memory.stat */
};

static const struct control_files v1_files = { "memory.usage_in_bytes", "memory.limit_in_bytes",
					       "memory.oom_control",	"total_rss",
					       "total_cache",		"total_shmem" };
static const struct control_files v2_files = { "memory.current", "memory.max", "memory.events",
					       "anon",		 "file",       "shmem" };

static uint64_t read_number(const struct hierarchy *hierarchy, const char *path, const char *file)
{
	scoped_buffer text = {};

	return strtoull(hierarchy_read(hierarchy, path, file, &text), NULL, 10);
}

/* In lines of "KEY NUMBER". 0 if it is not there. */
static uint64_t value_of(const char *text, const char *key)
{
	for (const char *rest; *text; text = strchrnul(text, '\n'), text += !!*text)
		if ((rest = text_after(text, key)) && *rest == ' ')
			return strtoull(rest, NULL, 10);
	return 0;
}

/*
 * v2 has the sum from 5.18, without the buffers of sockets. Before that it lists only some parts,
 * and no pipes' buffers, so the kernel's memory is all that is neither anonymous nor cached.
 */
static uint64_t kernel_memory(const struct hierarchy *hierarchy, const char *path, const char *stat,
			      uint64_t usage)
{
	if (hierarchy->id)
		return read_number(hierarchy, path, "memory.kmem.usage_in_bytes");
	if (strstr(stat, "\nkernel ") || !*stat)
		return value_of(stat, "sock") + value_of(stat, "kernel");
	return usage -
	       MIN(value_of(stat, "anon") + value_of(stat, "file") + value_of(stat, "swapcached"),
		   usage);
}

static void read_split(const struct hierarchy *hierarchy, const struct control_files *files,
		       const char *path, struct profile_reading *reading)
{
	scoped_buffer text = {};
	const char *stat = hierarchy_read(hierarchy, path, "memory.stat", &text);
	uint64_t cache = value_of(stat, files->cache);

	reading->split[MEMORY_ANON] = value_of(stat, files->anon);
	reading->split[MEMORY_SHMEM] = value_of(stat, files->shmem);
	reading->split[MEMORY_FILE] = cache - MIN(cache, reading->split[MEMORY_SHMEM]);
	reading->split[MEMORY_KERNEL] = kernel_memory(hierarchy, path, stat, reading->usage);
	memory_fit_split(reading);
}

static void read_limit(const struct hierarchy *hierarchy, struct settings *settings,
		       const struct control_files *files, const char *path,
		       struct profile_reading *reading, struct buffer *cgroup)
{
	scoped_free char *level = mem_strdup(path);

	do {
		uint64_t limit =
			strtoull(settings_read(settings, hierarchy, level, files->limit), NULL, 10);

		if (limit && limit < (reading->limit ?: NO_LIMIT)) {
			reading->limit = limit;
			buffer_clear(cgroup);
			buffer_add_string(cgroup, level);
		}
	} while (fs_path_up(level) && level[1]);
	if (!reading->limit)
		return;
	reading->limit_cgroup = cgroup->items;
	reading->limit_usage = strcmp(cgroup->items, path)
				       ? read_number(hierarchy, cgroup->items, files->usage)
				       : reading->usage;
}

/* At a limit, one kind of memory can replace another while their sum stays the same. */
static bool is_idle(const struct profile_reading *now, const struct profile_reading *last)
{
	return last->is_measured && now->usage == last->usage &&
	       (!now->limit || now->limit_usage < now->limit - now->limit / NEAR_LIMIT);
}

struct profile_reading memory_use_read(const struct hierarchies *hierarchies,
				       struct settings *settings, const char *path,
				       const struct profile_reading *last,
				       struct buffer *limit_cgroup)
{
	const struct hierarchy *hierarchy = &hierarchies->slots[memory_use_slot(hierarchies)];
	const struct control_files *files = hierarchy->id ? &v1_files : &v2_files;
	struct profile_reading reading = {};
	scoped_buffer text = {};

	if (!*hierarchy_read(hierarchy, path, files->usage, &text))
		return reading;
	reading.is_measured = true;
	reading.usage = strtoull(text.items, NULL, 10);
	read_limit(hierarchy, settings, files, path, &reading, limit_cgroup);
	if (last && is_idle(&reading, last)) {
		reading.kills = last->kills;
		memcpy(reading.split, last->split, sizeof(reading.split));
		return reading;
	}
	reading.kills = value_of(hierarchy_read(hierarchy, path, files->events, &text), "oom_kill");
	read_split(hierarchy, files, path, &reading);
	return reading;
}
