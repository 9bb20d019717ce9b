#include "elf/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "elf/inspect.h"
#include "elf/protocol.h"
#include "elf/rows.h"

enum outcome {
	ANSWERED,
	DIED,
	HUNG
};

/* A fresh image, so that the worker inherits no BPF descriptor and no copy of anyone's stack. */
static int spawn(struct worker *worker, int socket)
{
	char *argv[] = { "ctrprof", WORKER_ARGUMENT, (char *)worker->name, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	const char *libraries = getenv("LD_LIBRARY_PATH");
	scoped_free char *kept = libraries ? mem_printf("LD_LIBRARY_PATH=%s", libraries) : NULL;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET);
	posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
	posix_spawn_file_actions_addclose(&actions, STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_SOCKET + 1);
	/* Its own process group: it is still needed after Ctrl-C. */
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

	errno = posix_spawn(&worker->pid, "/proc/self/exe", &actions, &attributes, argv,
			    (char *[]){ kept, NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return errno ? -1 : 0;
}

int worker_start(struct worker *worker, struct error *err)
{
	int ends[2];

	if (worker->pid)
		return 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "make a socket for the worker");

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];

	if (spawn(worker, theirs)) {
		worker->pid = 0;
		return error_errno(err, "start the worker from /proc/self/exe");
	}
	worker->socket = take_fd(&ours);
	return 0;
}

/* Returns its wait status. */
static int stop(struct worker *worker)
{
	int status = 0;

	if (!worker->pid)
		return 0;
	fd_close(&worker->socket);
	/* Without CAP_KILL this fails, and a hung worker is left to die with ctrprof. */
	waitpid(worker->pid, &status, kill(worker->pid, SIGKILL) ? WNOHANG : 0);
	worker->pid = 0;
	return status;
}

void worker_deinit(struct worker *worker)
{
	stop(worker);
	vec_free(&worker->answer);
}

static bool wait_for(struct worker *worker, short events, uint64_t deadline)
{
	struct pollfd ready = { worker->socket, events, 0 };

	if (worker->waiter.wait)
		return worker->waiter.wait(worker->waiter.context, worker->socket, events,
					   deadline);
	return poll(&ready, 1, clock_ms_until(deadline)) != 0;
}

/* The socket has room for a whole request unless the worker has stopped reading. */
static bool send_request(struct worker *worker, struct request request, const int fds[OBJECT_FILES],
			 const uint64_t *offsets)
{
	union request_control control = {};
	struct iovec parts[] = {
		{ &request, sizeof(request) },
		{ (void *)offsets, request.offset_count * sizeof(*offsets) },
	};
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	size_t size = 0;

	for (int i = 0; fds && i < OBJECT_FILES; i++) {
		if (fds[i] < 0)
			continue;
		request.fd_mask |= 1U << i;
		memcpy(control.bytes + CMSG_LEN(size), &fds[i], sizeof(int));
		size += sizeof(int);
	}
	if (size) {
		control.header.cmsg_len = CMSG_LEN(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return sendmsg(worker->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) ==
	       (ssize_t)(parts[0].iov_len + parts[1].iov_len);
}

static enum outcome receive(struct worker *worker, void *bytes, size_t size, uint64_t deadline)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = recv(worker->socket, (char *)bytes + done, size - done, MSG_DONTWAIT);

		if (got > 0)
			done += got;
		else if (!got || errno != EAGAIN)
			return DIED;
		else if (!wait_for(worker, POLLIN, deadline))
			return HUNG;
	}
	return ANSWERED;
}

static enum outcome receive_answer(struct worker *worker)
{
	uint64_t deadline = clock_now() + worker->time_limit;
	uint32_t length = 0;
	enum outcome outcome = receive(worker, &length, sizeof(length), deadline);

	if (outcome != ANSWERED || length > MAX_ANSWER)
		return outcome == HUNG ? HUNG : DIED;
	vec_free(&worker->answer);
	vec_reserve(&worker->answer, length);
	worker->answer.count = length;
	return receive(worker, worker->answer.items, length, deadline);
}

static int call(struct worker *worker, struct request request, const int fds[OBJECT_FILES],
		const uint64_t *offsets, struct cursor *answer, struct error *err)
{
	int status = 0;

	/* The first death may be another file's doing, or nobody's. */
	for (int tries = 0; tries < 2; tries++) {
		if (worker_start(worker, err))
			return -1;

		enum outcome outcome =
			send_request(worker, request, fds, offsets) ? receive_answer(worker) : DIED;

		if (outcome == ANSWERED) {
			*answer = cursor_over(worker->answer.items, worker->answer.count);
			return 0;
		}
		status = stop(worker);
		if (outcome == HUNG)
			return error_set(err, "parsing it took more than %g s",
					 clock_seconds(worker->time_limit));
	}
	if (WIFEXITED(status) && WEXITSTATUS(status) == WORKER_UNCONFINED)
		return error_set(err, "the worker that would parse it could not be confined");
	return error_set(err, "parsing it crashed the worker, or took more than %lu GiB",
			 MAX_WORKER_MEMORY / GIB);
}

static int malformed(struct worker *worker, struct error *err)
{
	stop(worker);
	return error_set(err, "the worker's answer about it was malformed");
}

static int ask_for_info(struct worker *worker, struct request request, int fd, int snapshot,
			struct object_info *info, struct error *err)
{
	struct cursor answer;

	if (call(worker, request, (int[OBJECT_FILES]){ fd, snapshot, -1 }, NULL, &answer, err))
		return -1;
	if (!cursor_copy(&answer, info, sizeof(*info)) || cursor_left(&answer))
		return malformed(worker, err);
	inspect_sanitise(info);
	return 0;
}

int worker_inspect(struct worker *worker, int fd, int snapshot, bool with_crc,
		   struct object_info *info, struct error *err)
{
	struct request request = { .type = REQUEST_INSPECT, .argument = with_crc };

	return ask_for_info(worker, request, fd, snapshot, info, err);
}

int worker_detect(struct worker *worker, int fd, struct object_info *info, struct error *err)
{
	return ask_for_info(worker, (struct request){ .type = REQUEST_DETECT }, fd, -1, info, err);
}

int worker_rows(struct worker *worker, const struct worker_object *object, uint64_t chunk,
		struct cursor *packed, struct error *err)
{
	struct request request = {
		.type = REQUEST_ROWS,
		.object = object->id,
		.argument = chunk,
		.go = object->go,
	};

	if (call(worker, request, object->fds, NULL, packed, err))
		return -1;
	return rows_are_sound(packed->base, packed->size) ? 0 : malformed(worker, err);
}

int worker_names(struct worker *worker, const struct worker_object *object, uint64_t code_offset,
		 const uint64_t *offsets, size_t count, struct cursor *answers, struct error *err)
{
	struct request request = {
		.type = REQUEST_NAMES,
		.object = object->id,
		.argument = code_offset,
		.offset_count = count,
		.go = object->go,
	};
	struct names names = {};

	if (call(worker, request, object->fds, offsets, answers, err))
		return -1;

	struct cursor check = *answers;

	while (count && names_read(&check, &names))
		count--;
	free(names.list.items);
	return count || cursor_left(&check) ? malformed(worker, err) : 0;
}

void worker_forget(struct worker *worker, uint64_t id)
{
	struct request request = { .type = REQUEST_FORGET, .object = id };

	if (worker->pid && !send_request(worker, request, NULL, NULL))
		stop(worker);
}
