#include "container/process.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/intern.h"

#define MAX_PROCS_FILE (64 * MIB)

void process_namespaces(pid_t pid, struct namespace_id namespaces[NAMESPACE_TYPES])
{
	scoped_fd directory = fs_open(O_PATH | O_DIRECTORY, "/proc/%d/ns", pid);
	struct stat st;

	for (int type = 0; type < NAMESPACE_TYPES; type++) {
		namespaces[type] = (struct namespace_id){};
		if (directory >= 0 && !fstatat(directory, namespace_type_name(type), &st, 0))
			namespaces[type] =
				(struct namespace_id){ .dev = st.st_dev, .ino = st.st_ino };
	}
}

uint64_t process_status_number(const char *status, const char *key, int skip, int base)
{
	const char *line = strstr(status, key);
	char *rest = line ? (char *)line + strlen(key) : NULL;
	uint64_t value = UINT64_MAX;

	for (int i = 0; rest && i <= skip; i++)
		value = strtoull(rest, &rest, base);
	return value;
}

pid_t process_of_thread(pid_t tid)
{
	scoped_buffer status = {};

	if (fs_read(&status, "/proc/%d/status", tid))
		return 0;
	return MAX((pid_t)process_status_number(status.items, "\nTgid:", 0, 10), 0);
}

/* PID (NAME) STATE PARENT ..., where the name may hold anything. */
pid_t process_name_and_parent(pid_t pid, char name[PROCESS_NAME_SIZE])
{
	scoped_buffer stat = {};

	if (fs_read(&stat, "/proc/%d/stat", pid))
		return -1;

	const char *first = strchr(stat.items, '('), *last = strrchr(stat.items, ')');

	if (!first || !last || strlen(last) < sizeof(") S "))
		return -1;
	snprintf(name, PROCESS_NAME_SIZE, "%.*s", (int)(last - first - 1), first + 1);
	return (pid_t)strtol(last + strlen(") S "), NULL, 10);
}

/* Numbered as in proc(5). */
enum stat_field {
	STAT_NAME = 2,
	STAT_USER_TIME = 14,
	STAT_CHILDREN_SYSTEM_TIME = 17,
	STAT_START = 22,
	STAT_RESIDENT = 24,
	STAT_FIELDS
};

/* The numbers after the name. False if the process is gone. */
static bool read_stat(pid_t pid, uint64_t fields[STAT_FIELDS])
{
	scoped_buffer stat = {};
	char *rest = fs_read(&stat, "/proc/%d/stat", pid) ? NULL : strrchr(stat.items, ')');

	for (int field = STAT_NAME; rest && field < STAT_FIELDS; field++)
		fields[field] = strtoull(strsep(&rest, " "), NULL, 10);
	return rest;
}

static uint64_t tick_length(void)
{
	return SECOND / sysconf(_SC_CLK_TCK);
}

uint64_t process_age(pid_t pid)
{
	uint64_t fields[STAT_FIELDS];

	if (!read_stat(pid, fields))
		return 0;

	uint64_t now = clock_read(CLOCK_BOOTTIME);

	return now - MIN(now, fields[STAT_START] * tick_length());
}

void process_add_usage(pid_t pid, struct process_usage *usage)
{
	uint64_t fields[STAT_FIELDS];

	if (!read_stat(pid, fields))
		return;
	for (int field = STAT_USER_TIME; field <= STAT_CHILDREN_SYSTEM_TIME; field++)
		usage->cpu_time += fields[field] * tick_length();
	usage->resident += fields[STAT_RESIDENT] * getpagesize();
}

void process_list_cgroup(int directory, u64_vec *pids)
{
	scoped_fd fd = openat(directory, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	scoped_buffer text = {};

	if (fd < 0 || fs_read_fd(fd, MAX_PROCS_FILE, &text))
		return;
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));) {
		uint64_t pid = strtoul(line, NULL, 10);

		/* Processes outside our PID namespace are listed as 0. */
		if (pid)
			vec_push(pids, pid);
	}
}

struct scan {
	struct interner memory;
	struct map processes; /* by pid */
	u64_vec pids;
	int slot;
};

static void count_cgroup(const char *path, int directory, void *context)
{
	struct scan *scan = context;
	scoped_vec u64_vec pids = {};

	process_list_cgroup(directory, &pids);
	vec_for_each(pid, &pids) {
		struct process_cgroups *process = map_get(&scan->processes, *pid);

		if (!process) {
			process = interner_alloc(&scan->memory, sizeof(*process));
			process->pid = (pid_t)*pid;
			map_set(&scan->processes, *pid, process);
			vec_push(&scan->pids, *pid);
		}
		process->paths[scan->slot] = intern_string(&scan->memory, path);
	}
}

/* From the cgroups, since /proc/PID/cgroup gives paths relative to our cgroup namespace. */
void process_scan(const struct hierarchies *hierarchies, process_visitor *visit, void *context)
{
	struct scan scan = {};

	for_each_slot(slot, hierarchies) {
		scan.slot = slot;
		hierarchy_walk(&hierarchies->slots[slot], hierarchies->slots[slot].root,
			       count_cgroup, &scan);
	}
	vec_sort(&scan.pids, vec_compare_first_u64);
	vec_for_each(pid, &scan.pids)
		visit(map_get(&scan.processes, *pid), context);
	free(scan.pids.items);
	map_deinit(&scan.processes);
	interner_deinit(&scan.memory);
}
