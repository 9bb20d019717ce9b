#include "recorder/process.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "recorder/pin_directory.h"

#define DELETED " (deleted)" /* what /proc appends to the path of an unlinked file */

/* How to recognise a descriptor of one recorder's pins. */
struct pins {
	const char *path;
	dev_t bpffs;	 /* another mount namespace may have another bpffs at the same path */
	uint64_t map_id; /* 0 if there is none */
};

static uint64_t map_id_of(pid_t pid, const char *fd)
{
	scoped_buffer info = {};
	const char *field = fs_read(&info, "/proc/%d/fdinfo/%s", pid, fd)
				    ? NULL
				    : strstr(info.items, "\nmap_id:");

	return field ? strtoull(field + strlen("\nmap_id:"), NULL, 10) : 0;
}

static struct pins describe_pins(const char *name, const char *path)
{
	scoped_fd map = pin_directory_open_map(name);
	scoped_free char *fd = mem_printf("%d", map);
	scoped_free char *existing = mem_strdup(path);
	struct stat st = {};

	while (stat(existing, &st) && fs_path_up(existing))
		;
	return (struct pins){ path, st.st_dev, map < 0 ? 0 : map_id_of(getpid(), fd) };
}

/* Fills in `process` and returns true if `pid` is the daemon. */
static bool inspect(pid_t pid, const struct pins *pins, struct daemon_process *process)
{
	scoped_free char *directory = mem_printf("/proc/%d/fd", pid);
	scoped_dir fds = opendir(directory);
	scoped_free char *store = NULL;
	bool has_pins = false, store_is_removed = false;

	for (struct dirent *fd; fds && (fd = readdir(fds));) {
		char target[PATH_MAX] = "";
		struct stat st;

		if (readlinkat(dirfd(fds), fd->d_name, target, sizeof(target) - 1) < 0)
			continue;

		bool is_deleted = text_cut_suffix(target, DELETED);

		if (!strcmp(target, pins->path)) {
			has_pins |= !fstatat(dirfd(fds), fd->d_name, &st, 0) &&
				    st.st_dev == pins->bpffs;
		} else if (!strcmp(target, "anon_inode:bpf-map")) {
			has_pins |= pins->map_id && map_id_of(pid, fd->d_name) == pins->map_id;
		} else if (!store && text_cut_suffix(target, "/" ARCHIVE_LOCK)) {
			store = mem_strdup(target);
			store_is_removed = is_deleted;
		}
	}
	if (!has_pins || !store)
		return false;
	*process = (struct daemon_process){ pid, take_ptr(store), store_is_removed };
	return true;
}

/* From a line such as "1: POSIX  ADVISORY  WRITE 1234 00:1a:5 0 EOF". 0 for other locks. */
static pid_t write_lock_holder(const char *line)
{
	const char *type = strstr(line, " WRITE ");

	return type && strstr(line, ": POSIX ") ? (pid_t)strtol(type + strlen(" WRITE "), NULL, 10)
						: 0;
}

struct daemon_process daemon_process_find(const char *name)
{
	scoped_free char *path = pin_directory_path(name);
	struct pins pins = describe_pins(name, path);
	scoped_file locks = geteuid() ? NULL : fopen("/proc/locks", "re");
	struct daemon_process process = {};
	scoped_vec u64_vec holders = {};
	uint64_t previous = 0;

	for (char line[256]; locks && fgets(line, sizeof(line), locks);) {
		pid_t pid = write_lock_holder(line);

		if (pid > 0 && pid != getpid())
			vec_push(&holders, pid);
	}
	/* A database may hold thousands of locks. Sort, so as to inspect each process once. */
	vec_sort(&holders, vec_compare_first_u64);
	vec_for_each(pid, &holders) {
		if (*pid != previous && inspect((pid_t)*pid, &pins, &process))
			break;
		previous = *pid;
	}
	return process;
}

void daemon_process_deinit(struct daemon_process *process)
{
	free(take_ptr(process->store));
}
