#include "recorder/recorder.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "recorder/daemon.h"
#include "recorder/pin_directory.h"
#include "recorder/process.h"

/* A killed daemon keeps the name's lock until the kernel has released its BPF objects. */
#define DYING_TIME (500 * MILLISECOND)
#define LOCK_TIME (15 * SECOND)
#define LOCK_RETRY (10 * MILLISECOND)

/* Like realpath(), but the last components need not exist. */
static char *resolve(const char *path)
{
	scoped_free char *existing = mem_strdup(path);
	scoped_free char *real = NULL;
	scoped_buffer result = {};
	size_t length = strlen(path);

	while (!(real = realpath(length ? existing : *path == '/' ? "/" : ".", NULL)) && length) {
		const char *slash = strrchr(existing, '/');

		length = slash ? slash - existing : 0;
		existing[length] = '\0';
	}
	buffer_add_string(&result, real && strcmp(real, "/") != 0 ? real : "");

	scoped_free char *missing = mem_strdup(path + length);

	for (char *rest = missing, *part; (part = strsep(&rest, "/"));)
		if (*part && strcmp(part, ".") != 0)
			buffer_printf(&result, "/%s", part);
	return mem_strdup(result.count ? result.items : "/");
}

/* Whether the open store is the one that the daemon, or else the pins, belong to. */
static bool is_own_store(const struct archive *archive, const struct daemon_process *process)
{
	return archive->path && (process->pid ? archive_daemon_pid(archive) == process->pid
					      : pin_directory_matches_store(archive));
}

/* Whether there is anything at `path` other than an empty directory. */
static bool is_occupied(const char *path)
{
	scoped_dir files = opendir(path);

	for (struct dirent *entry; files && (entry = readdir(files));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return true;
	return !files && !access(path, F_OK);
}

/* Finds out what became of a store that is not at its home. */
static void trace_store(struct recorder *recorder, const struct daemon_process *process)
{
	scoped_archive moved = {};
	struct error ignored;

	recorder->daemon = process->pid ?: pin_directory_is_locked(recorder->name) ? -1 : 0;
	if (process->pid && !process->store_is_removed &&
	    !archive_open_path(&moved, recorder->name, process->store, &ignored) &&
	    is_own_store(&moved, process)) {
		archive_close(&recorder->archive);
		recorder->archive = moved;
		moved = (struct archive){};
		recorder->state = STORE_MOVED;
	} else {
		recorder->state = recorder->home && is_occupied(recorder->home) ? STORE_REPLACED
										: STORE_REMOVED;
	}
}

/* Opens the store as a reader would, whatever pins there are. */
static int find_by_store(struct recorder *recorder, const char *parent, struct error *err)
{
	if (archive_open(&recorder->archive, recorder->name, parent, err))
		return -1;
	recorder->daemon = archive_daemon_pid(&recorder->archive);
	return 0;
}

static bool has_store_at(const char *name, const char *path)
{
	scoped_archive archive = {};
	struct error ignored;

	return !archive_open_path(&archive, name, path, &ignored);
}

/* For a --dir that is not the recorder's home: the store was moved there, or it is another. */
static int find_elsewhere(struct recorder *recorder, const struct daemon_process *process,
			  const char *parent, struct error *err)
{
	if (find_by_store(recorder, parent, err))
		return -1;
	recorder->has_name = is_own_store(&recorder->archive, process) &&
			     (process->pid || !has_store_at(recorder->name, recorder->home));
	return 0;
}

int recorder_find(struct recorder *recorder, const char *name, const char *parent,
		  struct error *err)
{
	scoped(daemon_process_deinit) struct daemon_process process = daemon_process_find(name);
	scoped_free char *noted = pin_directory_store_path(name) ?: archive_linked_path(name);
	scoped_free char *given = mem_printf("%s/%s", parent ?: DEFAULT_ARCHIVES, name);
	scoped_free char *asked = resolve(given);
	struct error ignored;

	*recorder = (struct recorder){ .name = name, .has_name = true };
	if (!process.pid && pin_directory_is_empty(name))
		return find_by_store(recorder, parent, err);
	if (noted || process.store)
		recorder->home = resolve(noted ?: process.store);
	if (parent && recorder->home && strcmp(asked, recorder->home) != 0)
		return find_elsewhere(recorder, &process, parent, err);

	archive_open_path(&recorder->archive, name, recorder->home ?: asked, &ignored);
	if (is_own_store(&recorder->archive, &process))
		recorder->daemon = archive_daemon_pid(&recorder->archive);
	else if (parent && !recorder->home)
		return find_by_store(recorder, parent, err); /* nothing ties the pins to `parent` */
	else
		trace_store(recorder, &process);
	return 0;
}

void recorder_deinit(struct recorder *recorder)
{
	archive_close(&recorder->archive);
	free(take_ptr(recorder->home));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void recorder_list_names(const char *parent, string_vec *names)
{
	scoped_vec string_vec pinned = {};

	archive_list_names(parent, names);
	pin_directory_list_names(&pinned);
	vec_for_each(entry, &pinned) {
		scoped_free char *name = (char *)*entry;
		scoped_recorder recorder = {};
		struct error ignored;
		bool is_new = true;

		vec_for_each(listed, names)
			is_new &= strcmp(*listed, name) != 0;
		if (is_new && !recorder_find(&recorder, name, parent, &ignored))
			vec_push(names, take_ptr(name));
	}
	vec_sort(names, compare_names);
}

const char *recorder_state_name(enum store_state state)
{
	static const char *const names[] = {
		[STORE_PRESENT] = "present",
		[STORE_REMOVED] = "removed",
		[STORE_MOVED] = "moved",
		[STORE_REPLACED] = "replaced",
	};

	return names[state];
}

char *recorder_describe_store(const struct recorder *recorder)
{
	const char *home = recorder->home ?: "its directory";

	switch (recorder->state) {
	case STORE_REMOVED:
		return mem_printf("was removed%s from %s", recorder->daemon > 0 ? "" : " or moved",
				  home);
	case STORE_MOVED:
		return mem_printf("was moved from %s to %s", home, recorder->archive.path);
	case STORE_REPLACED:
		return mem_printf("was replaced by other files at %s", home);
	default:
		return mem_printf("is in %s", recorder->archive.path);
	}
}

int recorder_error_running(const struct recorder *recorder, struct error *err)
{
	scoped_free char *what = recorder_describe_store(recorder);
	const char *name = recorder->name;

	error_format(err, 0, "recorder %s is already running, and its store %s", name, what);
	if (recorder->state == STORE_PRESENT)
		error_hint(err, "see `ctrprof status %s`, or choose another name", name);
	else
		error_hint(err, "run `ctrprof stop %s` first", name);
	return -1;
}

int recorder_lock_name(const char *name, struct error *err)
{
	for (uint64_t start = clock_now();; usleep(LOCK_RETRY / MICROSECOND)) {
		int lock = pin_directory_try_lock(name, err);
		scoped_recorder holder = {};

		if (lock >= 0 || err->code != EAGAIN)
			return lock;
		if (clock_now() - start > DYING_TIME && !recorder_find(&holder, name, NULL, err) &&
		    holder.daemon > 0)
			return recorder_error_running(&holder, err);
		if (clock_now() - start > LOCK_TIME)
			return error_set(
				err, "recorder %s is already running, outside this PID namespace",
				name);
	}
}

static pid_t current_daemon(const struct recorder *recorder)
{
	if (recorder->state == STORE_PRESENT)
		return archive_daemon_pid(&recorder->archive);

	scoped(daemon_process_deinit) struct daemon_process process =
		daemon_process_find(recorder->name);

	return process.pid;
}

static int stop_daemon(const struct recorder *recorder, struct error *err)
{
	pid_t pid = current_daemon(recorder);
	scoped_fd pidfd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

	if (pid < 0)
		return error_set(
			err,
			"the daemon of %s is outside this PID namespace: stop it from the host",
			recorder->name);
	if (pid && pidfd < 0 && errno != ESRCH)
		return error_errno(err, "stop the daemon of %s", recorder->name);
	/* Look again, in case the daemon exited and its pid was reused before pidfd_open(). */
	if (pidfd < 0 || current_daemon(recorder) != pid)
		return 0;
	return daemon_terminate(pidfd) ? error_errno(err, "stop the daemon of %s", recorder->name)
				       : 0;
}

int recorder_stop(const struct recorder *recorder, struct error *err)
{
	scoped_free char *pins = pin_directory_path(recorder->name);
	bool removes_store = recorder->state == STORE_PRESENT;
	scoped_fd lock = -1;

	if (stop_daemon(recorder, err))
		return -1;
	if (recorder->has_name && !access(pins, F_OK) &&
	    (lock = recorder_lock_name(recorder->name, err)) < 0)
		return -1;
	if ((removes_store && archive_lock(&recorder->archive, err)) ||
	    (lock >= 0 && pin_directory_clear(recorder->name, err)))
		return -1;

	int result = removes_store ? archive_remove(&recorder->archive, err) : 0;

	archive_remove_dead_link(recorder->name);
	if (lock >= 0)
		pin_directory_remove_if_empty(recorder->name);
	return result;
}
