#include "sandbox/helper.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/host.h"
#include "base/log.h"
#include "base/map.h"
#include "sandbox/confine.h"

#define HELPER_SOCKET 3
#define LARGE_ARRAY (512 * KIB)

/* As ps shows them. */
static const char *const names[HELPER_KINDS] = {
	[HELPER_OPENER] = "ctrprof-opener",
	[HELPER_PARSER] = "ctrprof-parser",
	[HELPER_FETCHER] = "ctrprof-fetch",
	[HELPER_VISITOR] = "ctrprof-attach",
};

struct kept {
	void *parsed;
	void (*destroy)(void *parsed);
};

/* A helper's whole state. */
static struct channel channel = { .socket = HELPER_SOCKET };
static struct map kept_by_subject;

int64_t job_pack_address(const void *address)
{
	return (intptr_t)address - (intptr_t)names;
}

const void *job_unpack_address(int64_t packed)
{
	return (const void *)((intptr_t)names + packed);
}

/* In the child. It gets a process group of its own, since it is still needed after Ctrl-C. */
static void become_helper(enum helper_kind kind, int socket)
{
	char *argv[] = { "ctrprof", HELPER_ARGUMENT, (char *)names[kind], (char *)host_given_root(),
			 NULL };
	const char *libraries = getenv("LD_LIBRARY_PATH");
	char *bare[] = { libraries ? mem_printf("LD_LIBRARY_PATH=%s", libraries) : NULL, NULL };

	if (!setpgid(0, 0) && dup2(socket, HELPER_SOCKET) >= 0 &&
	    !fcntl(HELPER_SOCKET, F_SETFD, 0) && dup2(open("/", O_PATH), STDIN_FILENO) >= 0 &&
	    dup2(STDIN_FILENO, STDOUT_FILENO) >= 0) {
		closefrom(HELPER_SOCKET + 1);
		execve("/proc/self/exe", argv, kind == HELPER_FETCHER ? environ : bare);
	}
	log_error("cannot start a helper from /proc/self/exe: %m");
	_exit(HELPER_UNCONFINED);
}

pid_t helper_spawn(enum helper_kind kind, int *socket, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "make a socket for a helper");

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];
	/* posix_spawn() waits for the exec, and so for ever if the child is stopped before that. */
	pid_t pid = fcntl(ours, F_SETFL, O_NONBLOCK) ? -1 : fork();

	if (pid < 0)
		return error_errno(err, "start a helper");
	if (!pid)
		become_helper(kind, theirs);
	*socket = take_fd(&ours);
	return pid;
}

pid_t helper_fork(const char *name, int (*run)(int socket, const void *context),
		  const void *context, int *socket, struct error *err)
{
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "make a socket for %s", name);

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_errno(err, "start %s", name);
	if (pid) {
		*socket = take_fd(&ours);
		return pid;
	}
	fd_close(&ours);
	prctl(PR_SET_NAME, name);
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	if (confine_as_nobody(err)) {
		log_error("%s", err->text);
		_exit(HELPER_UNCONFINED);
	}
	_exit(run(theirs, context));
}

static void send_bytes(enum message_kind kind, const void *bytes, size_t size)
{
	if (channel_send(&channel, (struct message_header){ .kind = kind },
			 &(struct message){ .bytes = { (char *)bytes, size, size } }))
		_exit(0);
}

/*
 * A blocked recvmsg() is also woken, for nothing, when ctrprof reads what was sent on the same
 * socket. ppoll() is woken only by data.
 */
static bool receive(bool with_fds, struct message *message)
{
	ppoll(&(struct pollfd){ channel.socket, POLLIN, 0 }, 1, NULL, NULL);
	return channel_receive(&channel, with_fds, message) == CHANNEL_DONE;
}

void job_tell(const void *notice, size_t size)
{
	send_bytes(MESSAGE_NOTICE, notice, size);
}

bool job_ask(const void *question, size_t size, void *reply, size_t reply_size)
{
	scoped(message_deinit) struct message replied = {};

	send_bytes(MESSAGE_QUESTION, question, size);
	if (!receive(false, &replied))
		_exit(0);
	if (replied.bytes.count && replied.bytes.count == reply_size)
		memcpy(reply, replied.bytes.items, reply_size);
	return replied.bytes.count == reply_size;
}

void *job_kept(uint64_t subject)
{
	const struct kept *kept = map_get(&kept_by_subject, subject);

	return kept ? kept->parsed : NULL;
}

void job_keep(uint64_t subject, void *parsed, void (*destroy)(void *parsed))
{
	map_set(&kept_by_subject, subject,
		mem_dup(&(struct kept){ parsed, destroy }, sizeof(struct kept)));
}

void helper_run_forget(struct job_call *call)
{
	while (cursor_left(&call->request)) {
		scoped_free struct kept *kept =
			map_remove(&kept_by_subject, cursor_u64(&call->request));

		if (kept)
			kept->destroy(kept->parsed);
	}
}

static bool serve_job(enum helper_kind kind)
{
	struct job_call call = {};

	if (!receive(true, &call.message))
		return false;

	const struct job_type *type = job_unpack_address(channel.header.job_type);

	if (kind == HELPER_PARSER)
		confine_memory(channel.header.memory);
	call.request = cursor_over(call.message.bytes.items, call.message.bytes.count);
	type->run(&call);
	/* Closing may block, and that must count against this job and not the next. */
	message_deinit(&call.message);

	struct mallinfo2 heap = mallinfo2();
	struct message_header header = { .kind = MESSAGE_ANSWER,
					 .memory = heap.arena + heap.hblkhd };
	enum channel_state state = channel_send(&channel, header, &call.answer);

	message_deinit(&call.answer);
	return state == CHANNEL_DONE;
}

/*
 * A parser grows large arrays and frees others. A fixed threshold gives each a mapping of its own,
 * which is returned when it is freed. Huge pages would make their unused ends resident.
 */
static void keep_heap_small(void)
{
	mallopt(M_MMAP_THRESHOLD, LARGE_ARRAY);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

int helper_main(int argc, char **argv)
{
	enum helper_kind kind = 0;
	struct error err;

	while (kind < HELPER_KINDS && (argc < 3 || strcmp(argv[2], names[kind]) != 0))
		kind++;
	if (kind == HELPER_KINDS)
		return EXIT_FAILURE;
	prctl(PR_SET_NAME, names[kind]);
	host_set_root(argv[3]);
	signal(SIGPIPE, SIG_IGN);
	if (kind == HELPER_PARSER)
		keep_heap_small();
	/* It may be the user's terminal, or a pipe whose reader waits until it is closed. */
	scoped_fd messages = dup(STDERR_FILENO);

	dup2(STDIN_FILENO, STDERR_FILENO);
	if ((kind == HELPER_OPENER && confine_opener(&err)) ||
	    (kind == HELPER_PARSER && confine_parser(&err))) {
		dprintf(messages, "ctrprof: %s\n", err.text);
		return HELPER_UNCONFINED;
	}
	fd_close(&messages);
	if (kind == HELPER_FETCHER)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (serve_job(kind))
		;
	_exit(0);
}
