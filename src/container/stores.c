#include "container/stores.h"

#include <limits.h>

#include "base/fs.h"
#include "base/host.h"
#include "base/text.h"
#include "container/pod_logs.h"
#include "container/process.h"

#define MAX_ANCESTORS 64
#define MAX_LEARNT 64

#define TASKS "/io.containerd.runtime.v2.task"

/* The kubelet comes last: it knows no image. */
static const struct store usual[] = {
	{ STORE_DOCKER, "/var/lib/docker/containers" },
	{ STORE_CONTAINERD, "/run/containerd" TASKS "/k8s.io" },
	{ STORE_CONTAINERD, "/run/containerd" TASKS "/default" },
	{ STORE_CONTAINERD, "/run/containerd" TASKS "/moby" },
	{ STORE_CONTAINERD, "/run/k3s/containerd" TASKS "/k8s.io" },
	{ STORE_CONTAINERS, "/run/containers/storage/overlay-containers" },
	{ STORE_CONTAINERS, "/var/lib/containers/storage/overlay-containers" },
	{ STORE_KUBELET, "/var/log/containers" },
};

/* A shim or conmon, and the store that it works in. */
struct monitor {
	pid_t pid;
	enum store_kind kind;
	char directory[PATH_MAX];
	char task[NAME_MAX + 1]; /* the one that it was started for */
};

void stores_deinit(struct stores *stores)
{
	vec_for_each(store, &stores->learnt)
		free((char *)store->directory);
	vec_free(&stores->learnt);
}

void stores_learn(struct stores *stores, enum store_kind kind, const char *directory)
{
	vec_for_each(store, &stores->learnt)
		if (!strcmp(store->directory, directory))
			return;
	if (stores->learnt.count < MAX_LEARNT)
		vec_push(&stores->learnt, (struct store){ kind, mem_strdup(directory) });
}

static bool split_task(struct monitor *monitor, enum store_kind kind)
{
	monitor->kind = kind;
	snprintf(monitor->task, sizeof(monitor->task), "%.*s", NAME_MAX,
		 text_basename(monitor->directory));
	return fs_path_up(monitor->directory);
}

static bool read_shim(struct monitor *monitor)
{
	scoped_fd cwd = fs_open(O_PATH, "/proc/%d/cwd", monitor->pid);

	if (cwd < 0 || fs_path_of(cwd, monitor->directory))
		return false;
	return split_task(monitor, STORE_CONTAINERD);
}

/* conmon -b STORE/ID/userdata, and for an exec session one level more. */
static bool read_conmon(struct monitor *monitor)
{
	scoped_buffer arguments = {};
	const char *last = "";

	if (fs_read(&arguments, "/proc/%d/cmdline", monitor->pid))
		return false;
	for (const char *at = arguments.items; at < arguments.items + arguments.count;
	     at += strlen(at) + 1) {
		if (!strcmp(last, "-b") || !strcmp(last, "--bundle")) {
			snprintf(monitor->directory, sizeof(monitor->directory), "%s", at);
			if (!text_ends_with(at, "/userdata"))
				fs_path_up(monitor->directory);
			return fs_path_up(monitor->directory) &&
			       split_task(monitor, STORE_CONTAINERS);
		}
		last = at;
	}
	return false;
}

static bool is_in_cgroup(pid_t pid, const char *cgroup)
{
	scoped_buffer text = {};

	fs_read(&text, "/proc/%d/cgroup", pid);
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));)
		if (strchr(line, '/') && fs_path_within(strchr(line, '/'), cgroup))
			return true;
	return false;
}

/* The nearest monitor among the ancestors of `pid`. One in the container could claim anything. */
static bool find_monitor(const char *cgroup, pid_t pid, struct monitor *monitor)
{
	char name[PROCESS_NAME_SIZE];

	for (int depth = 0; pid > 0 && depth < MAX_ANCESTORS; depth++) {
		monitor->pid = pid;
		pid = process_name_and_parent(pid, name);
		if (pid < 0)
			break;

		bool is_shim = !strcmp(name, "containerd-shim");

		if ((is_shim || !strcmp(name, "conmon")) && !is_in_cgroup(monitor->pid, cgroup))
			return is_shim ? read_shim(monitor) : read_conmon(monitor);
	}
	return false;
}

/* Its paths mean something only in its own root, which in a nested runtime is a container's. */
static int open_root(const struct monitor *monitor)
{
	return fs_open(O_PATH | O_DIRECTORY, "/proc/%d/root", monitor->pid);
}

static bool read_from_monitor(struct stores *stores, const struct monitor *monitor, const char *id,
			      struct metadata *metadata)
{
	scoped_fd root = open_root(monitor);

	if (root < 0 || !metadata_read(monitor->kind, root, monitor->directory, id, metadata))
		return false;
	stores_learn(stores, monitor->kind, monitor->directory);
	return true;
}

/* The learnt stores, then the usual ones; NULL past the end. */
static const struct store *known_store(const struct stores *stores, size_t i)
{
	if (i < stores->learnt.count)
		return &stores->learnt.items[i];
	i -= stores->learnt.count;
	return i < ARRAY_SIZE(usual) ? &usual[i] : NULL;
}

static bool read_from_known(const struct stores *stores, int root, const char *id,
			    struct metadata *metadata)
{
	const struct store *store;

	for (size_t i = 0; root >= 0 && (store = known_store(stores, i)); i++)
		if (metadata_read(store->kind, root, store->directory, id, metadata))
			return true;
	return false;
}

enum store_answer stores_read(struct stores *stores, const char *cgroup, const char *id, pid_t pid,
			      struct metadata *metadata)
{
	struct monitor monitor;
	bool has_monitor = find_monitor(cgroup, pid, &monitor);

	if (has_monitor && read_from_monitor(stores, &monitor, id, metadata))
		return STORE_FOUND;

	scoped_fd own = fs_open(O_PATH | O_DIRECTORY, "/");
	scoped_fd host = host_open_other_root();

	if (read_from_known(stores, own, id, metadata) ||
	    read_from_known(stores, host, id, metadata) ||
	    pod_logs_read(own, cgroup, pid, metadata) || pod_logs_read(host, cgroup, pid, metadata))
		return STORE_FOUND;
	return has_monitor ? STORE_UNREADABLE : STORE_UNCLAIMED;
}

char *stores_find_task(struct stores *stores, const char *cgroup, pid_t pid, size_t *length)
{
	const char *guess = text_basename(cgroup);
	const struct store *store;
	struct monitor monitor;

	if (find_monitor(cgroup, pid, &monitor) && monitor.kind == STORE_CONTAINERD) {
		scoped_fd root = open_root(&monitor);

		if (root >= 0 &&
		    (*length = metadata_task_cgroup(root, monitor.directory, monitor.task, cgroup)))
			return mem_strdup(monitor.task);
	}

	/* ctr's own layout is /NAMESPACE/ID. */
	scoped_fd root = fs_open(O_PATH | O_DIRECTORY, "/");
	scoped_fd host = host_open_other_root();

	for (size_t i = 0; *guess && (store = known_store(stores, i)); i++)
		if (store->kind == STORE_CONTAINERD &&
		    (*length = metadata_task_cgroup(root, store->directory, guess, cgroup)
				       ?: metadata_task_cgroup(host, store->directory, guess,
							       cgroup)))
			return mem_strdup(guess);
	return NULL;
}
