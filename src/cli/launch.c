#include "cli/launch.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "container/process.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define REMOVAL_TRIES 100

/* Their work happens in a daemon's children or a cgroup of its making, not in ours. */
static void note_if_client(const char *program)
{
	static const char *const clients[] = { "docker", "podman",  "nerdctl",	 "ctr",
					       "crictl", "kubectl", "systemctl", "systemd-run",
					       "lxc",	 "incus" };

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		if (!strcmp(text_basename(program), clients[i]))
			log_warning(
				"%s only asks for a container, which runs outside the command's cgroup and is not profiled\n"
				"  to profile the container, use --container NAME --wait",
				clients[i]);
}

static int move_process(const struct hierarchy *hierarchy, const char *cgroup, uint64_t pid)
{
	scoped_fd procs = hierarchy_open(hierarchy, cgroup, "cgroup.procs", O_WRONLY);

	return procs < 0 || dprintf(procs, "%lu\n", pid) < 0 ? -1 : 0;
}

/* Below our own, so that the limits on us hold for the command too. */
static char *own_cgroup(const struct hierarchy *hierarchy)
{
	scoped_free char *mark = mem_printf("\n%u:", hierarchy->id);
	scoped_buffer text = {};

	if (fs_read(&text, "/proc/self/cgroup"))
		return mem_strdup(hierarchy->root);

	scoped_free char *lines = mem_printf("\n%s", text.items);
	const char *line = strstr(lines, mark), *path = line ? strchr(line, '/') : NULL;
	scoped_free char *own = path ? mem_strndup(path, strcspn(path, "\n")) : NULL;

	return own && hierarchy_id_of(hierarchy, own) ? take_ptr(own) : mem_strdup(hierarchy->root);
}

static int make_cgroup(struct launch *launch, struct error *err)
{
	scoped_free char *parent = own_cgroup(launch->hierarchy);
	scoped_free char *name = mem_printf("ctrprof-%d", getpid());
	scoped_fd directory = hierarchy_open(launch->hierarchy, parent, ".", O_PATH);

	if (mkdirat(directory, name, 0755) && errno != EEXIST)
		return error_errno(err, "make a cgroup for the command in %s%s",
				   launch->hierarchy->mount_point, parent);
	launch->cgroup = mem_printf("%s/%s", parent[1] ? parent : "", name);
	return 0;
}

static _Noreturn void run_child(char **command, int gate, bool quiet_stdout)
{
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_CANNOT_RUN);
	if (quiet_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(command[0], command);

	int code = errno;

	log_error("cannot run %s: %s", command[0], strerror(code));
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int launch_prepare(struct launch *launch, const struct hierarchies *hierarchies, char **command,
		   bool quiet_stdout, struct error *err)
{
	int ends[2];

	*launch = (struct launch){ .gate = -1, .pidfd = -1 };
	for_each_slot(slot, hierarchies)
		launch->hierarchy = launch->hierarchy ?: &hierarchies->slots[slot];
	note_if_client(command[0]);
	if (make_cgroup(launch, err))
		return -1;
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(err, "make a pipe for the command");

	scoped_fd childs_end = ends[0];
	pid_t pid = fork();

	launch->gate = ends[1];
	if (pid < 0)
		return error_errno(err, "start %s", command[0]);
	if (!pid) {
		close(launch->gate);
		run_child(command, childs_end, quiet_stdout);
	}
	launch->pid = pid;
	launch->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (launch->pidfd < 0 || move_process(launch->hierarchy, launch->cgroup, pid))
		return error_errno(err, "put the command in cgroup %s", launch->cgroup);
	return 0;
}

void launch_release(struct launch *launch)
{
	fs_write_all(launch->gate, "", 1);
	fd_close(&launch->gate);
}

int launch_reap(struct launch *launch)
{
	int status = 0;

	while (launch->pid && waitpid(launch->pid, &status, 0) < 0 && errno == EINTR)
		;
	launch->pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void list_cgroup(const char *path, int directory, void *paths)
{
	vec_push((string_vec *)paths, mem_strdup(path));
}

/* Children first. False if any is left, as one is while a process is still exiting. */
static bool remove_cgroups(const struct launch *launch, const char *refuge)
{
	scoped_vec string_vec paths = {};
	bool removed = true;

	hierarchy_walk(launch->hierarchy, launch->cgroup, list_cgroup, &paths);
	while (paths.count) {
		scoped_free char *path = (char *)paths.items[--paths.count];
		scoped_fd directory = hierarchy_open(launch->hierarchy, path, ".", O_PATH);
		scoped_fd parent = hierarchy_open(launch->hierarchy, path, "..", O_PATH);
		scoped_vec u64_vec pids = {};

		process_list_cgroup(directory, &pids);
		vec_for_each(pid, &pids)
			move_process(launch->hierarchy, refuge, *pid);
		removed &= !unlinkat(parent, text_basename(path), AT_REMOVEDIR);
	}
	return removed;
}

void launch_deinit(struct launch *launch)
{
	if (!launch->cgroup)
		return;

	scoped_free char *refuge = mem_strdup(launch->cgroup);
	int tries = 0;

	fd_close(&launch->gate);
	launch_reap(launch);
	fd_close(&launch->pidfd);
	fs_path_up(refuge);
	while (!remove_cgroups(launch, refuge) && ++tries < REMOVAL_TRIES)
		usleep(10000);
	if (tries == REMOVAL_TRIES)
		log_warning("could not remove the command's cgroup %s", launch->cgroup);
	free(take_ptr(launch->cgroup));
}
