/*
 * A JVM opens its attach socket when it gets SIGQUIT and finds a trigger file. Without the file the
 * signal makes it print its threads, and without its handler it dies, so both are made sure of.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "container/process.h"
#include "runtimes/hotspot/hotspot.h"
#include "sandbox/box.h"
#include "sandbox/confine.h"

#define SOCKET_POLLS 300 /* of 10 ms */
#define ANSWER_SECONDS 10

struct jvm {
	int pidfd;
	pid_t pid, own_pid;
	int root, tmp;
	uid_t uid;
};

static bool has_sigquit(const char *status, const char *key)
{
	uint64_t signals = process_status_number(status, key, 0, 16);

	return signals != UINT64_MAX && (signals & 1U << (SIGQUIT - 1));
}

static bool is_signal_pending(pid_t pid)
{
	scoped_buffer status = {};

	return !fs_read(&status, "/proc/%d/status", pid) && has_sigquit(status.items, "\nShdPnd:");
}

static bool dispatches_signals(pid_t pid)
{
	scoped_free char *path = mem_printf("/proc/%d/task", pid);
	scoped_dir tasks = opendir(path);
	scoped_buffer name = {};

	for (const struct dirent *task; tasks && (task = readdir(tasks));)
		if (!fs_read(&name, "%s/%s/comm", path, task->d_name) &&
		    text_after(name.items, "Signal Dispatch"))
			return true;
	return false;
}

/* -1 unless the socket is there, and is this JVM's own. */
static int connect_to(const struct jvm *jvm)
{
	scoped_free char *path = mem_printf("/tmp/.java_pid%d", jvm->own_pid);
	scoped_fd found = fs_find_in_root(jvm->root, path);
	scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	struct stat st;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", found);
	if (found < 0 || fstat(found, &st) || !S_ISSOCK(st.st_mode) || st.st_uid != jvm->uid ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != jvm->pid)
		return -1;
	return take_fd(&fd);
}

static enum dump_result open_socket(const struct jvm *jvm, int *fd)
{
	scoped_free char *name = mem_printf(".attach_pid%d", jvm->own_pid);
	scoped_fd trigger = openat(jvm->tmp, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	/* The JVM makes its socket there too, so no other place would help. */
	if (trigger < 0)
		return errno == EEXIST ? DUMP_NOT_YET : DUMP_NO_TMP;

	bool sent = !syscall(SYS_pidfd_send_signal, jvm->pidfd, SIGQUIT, NULL, 0);

	for (int i = 0; sent && i < SOCKET_POLLS && (*fd = connect_to(jvm)) < 0; i++)
		usleep(10000);
	/* One that is frozen gets the signal later, and must find the file then. */
	if (*fd >= 0 || !sent || !is_signal_pending(jvm->pid))
		unlinkat(jvm->tmp, name, 0);
	return *fd >= 0 ? DUMP_DONE : sent ? DUMP_NOT_YET : DUMP_DENIED;
}

static enum dump_result ask(int fd)
{
	static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
	scoped_buffer answer = {};

	alarm(ANSWER_SECONDS);
	if (fs_write_all(fd, request, sizeof(request)) || fs_read_fd(fd, MIB, &answer) ||
	    !answer.count)
		return DUMP_NOT_YET;
	if (strstr(answer.items, "Unknown diagnostic command"))
		return DUMP_TOO_OLD;
	return text_after(answer.items, "0\n") ? DUMP_DONE : DUMP_DENIED;
}

/* A file that only ctrprof wanted is removed at once, so none is left if ctrprof dies. */
static int take_map(const struct jvm *jvm)
{
	scoped_free char *name = mem_printf("perf-%d.map", jvm->own_pid);
	scoped_fd map = fs_open_in_root(jvm->root, "/tmp/%s", name);

	unlinkat(jvm->tmp, name, 0);
	return map < 0 ? -1 : box_pack(&map, 1);
}

static enum dump_result dump(struct jvm *jvm, uint64_t *duration)
{
	scoped_buffer status = {};
	struct error ignored;

	jvm->root = fs_open(O_PATH | O_DIRECTORY, "/proc/%d/root", jvm->pid);
	jvm->tmp = fs_find_in_root(jvm->root, "/tmp");
	if (fs_read(&status, "/proc/%d/status", jvm->pid))
		return DUMP_DENIED;

	bool can_signal = has_sigquit(status.items, "\nSigCgt:") && dispatches_signals(jvm->pid);

	jvm->uid = process_status_number(status.items, "\nUid:", 1, 10);
	if (jvm->tmp < 0)
		return DUMP_NO_TMP;
	if (confine_as_user(jvm->uid, process_status_number(status.items, "\nGid:", 1, 10),
			    &ignored))
		return DUMP_DENIED;

	scoped_fd fd = connect_to(jvm);
	enum dump_result result = fd >= 0      ? DUMP_DONE
				  : can_signal ? open_socket(jvm, &fd)
					       : DUMP_NOT_YET;
	uint64_t start = clock_now();

	result = result == DUMP_DONE ? ask(fd) : result;
	*duration = clock_now() - start;
	return result;
}

void hotspot_run_dump(struct job_call *call)
{
	struct dump_answer answer = {};
	struct dump_request request;

	cursor_copy(&call->request, &request, sizeof(request));

	struct jvm jvm = { message_fd(&call->message, 0), request.pid, request.own_pid, -1, -1, 0 };

	/* It must end by itself, so that it takes its trigger away. */
	signal(SIGALRM, SIG_DFL);
	signal(SIGTERM, SIG_IGN);
	alarm(2 * ANSWER_SECONDS);
	answer.result = dump(&jvm, &answer.duration);
	message_add(&call->answer, answer);
	if (answer.result == DUMP_DONE && request.takes_map)
		message_add_fd(&call->answer, take_map(&jvm));
	fd_close(&jvm.root);
	fd_close(&jvm.tmp);
}
