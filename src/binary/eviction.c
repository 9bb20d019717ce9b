#include "binary/eviction.h"

/* Reading the link does not touch the program's file system. */
static bool is_running(pid_t pid)
{
	char path[32], first;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &first, 1) == 1;
}

/* A container's file system must end with it, even if others run the same file. */
static bool has_lost_lender(const struct binary *binary, uint64_t time)
{
	return binary->lender.owner && binary->lender.last_used < time &&
	       (time - binary->lender.last_used > IDLE_TIME || !is_running(binary->lender.pid));
}

static int by_last_use(const void *a, const void *b)
{
	return COMPARE((*(struct file *const *)b)->last_used,
		       (*(struct file *const *)a)->last_used);
}

void eviction_choose(const struct map *files, uint64_t time, file_vec *chosen)
{
	scoped_vec file_vec idle = {};
	size_t memory = 0, count = 0;
	struct file *file;

	map_for_each(file, files) {
		if (file->is_retired || file->inspection)
			continue;
		if (file->binary && (file->binary->is_stale |= has_lost_lender(file->binary, time)))
			vec_push(chosen, file);
		else if (file->last_used < time)
			vec_push(&idle, file);
	}
	vec_sort(&idle, by_last_use);
	vec_for_each(entry, &idle) {
		file = *entry;
		if (file->binary)
			memory += file->binary->memory / file->binary->files.count;
		if (memory > MAX_IDLE_MEMORY || ++count > MAX_IDLE_FILES ||
		    time - file->last_used >
			    (file->state == FILE_MISSING ? IDLE_TIME_MISSING : IDLE_TIME))
			vec_push(chosen, file);
	}
}
