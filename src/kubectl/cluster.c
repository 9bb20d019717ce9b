#include "kubectl/cluster.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

#define MAX_OUTPUT (256 * MIB)
#define MESSAGE_LINES 3
#define CALL_TIME (120 * SECOND)
#define CHECK_INTERVAL_MS 100

static void list_words(const struct cluster_options *options, const char *const *words,
		       string_vec *argv)
{
	vec_push(argv, "kubectl");
	if (options->context)
		vec_append(argv, ((const char *[]){ "--context", options->context }), 2);
	if (options->kubeconfig)
		vec_append(argv, ((const char *[]){ "--kubeconfig", options->kubeconfig }), 2);
	do
		vec_push(argv, *words);
	while (*words++);
}

static int spawn(struct call *call, char *const *argv, int input)
{
	scoped(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	scoped(posix_spawnattr_destroy) posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, call->output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, call->messages, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	return posix_spawnp(&call->pid, argv[0], &actions, &attributes, argv, environ);
}

int call_start(struct call *call, const struct cluster *cluster, const char *const *words,
	       struct error *err)
{
	scoped_vec string_vec argv = {};
	int ends[2];

	*call = NO_CALL;
	if ((call->output = memfd_create("output", MFD_CLOEXEC)) < 0 ||
	    (call->messages = memfd_create("messages", MFD_CLOEXEC)) < 0 || pipe2(ends, O_CLOEXEC))
		return error_errno(err, "make files for kubectl");

	scoped_fd theirs = ends[0];

	call->input = ends[1];
	list_words(cluster->options, words, &argv);
	if (!(errno = spawn(call, (char *const *)argv.items, theirs)))
		return 0;
	call->pid = 0;
	return error_errno(err, "run kubectl");
}

void cluster_sign_in(const struct cluster *cluster)
{
	scoped(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	scoped_vec string_vec argv = {};
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	list_words(cluster->options, (const char *[]){ "get", "--raw=/version", NULL }, &argv);
	if (isatty(STDERR_FILENO) &&
	    !posix_spawnp(&pid, argv.items[0], &actions, NULL, (char *const *)argv.items, environ))
		waitpid(pid, NULL, 0);
}

bool call_has_ended(struct call *call)
{
	int status;

	if (call->pid && waitpid(call->pid, &status, WNOHANG) > 0) {
		call->pid = 0;
		call->has_failed = status != 0;
	}
	return !call->pid;
}

static void read_file(int fd, struct buffer *text)
{
	lseek(fd, 0, SEEK_SET);
	fs_read_fd(fd, MAX_OUTPUT, text);
}

void call_read_messages(const struct call *call, struct buffer *text)
{
	scoped_vec string_vec lines = {};
	scoped_buffer all = {};

	read_file(call->messages, &all);
	for (char *rest = all.items, *line; (line = strsep(&rest, "\n"));)
		if (*line && !text_after(line, "command terminated with exit code"))
			vec_push(&lines, text_after(line, "ctrprof: ") ?: line + strspn(line, " "));
	buffer_clear(text);
	for (size_t i = lines.count - MIN(lines.count, MESSAGE_LINES); i < lines.count; i++)
		buffer_printf(text, "%s%s", text->count ? "; " : "", lines.items[i]);
}

void call_deinit(struct call *call)
{
	if (call->pid && !kill(-call->pid, SIGKILL))
		waitpid(call->pid, NULL, 0);
	fd_close(&call->input);
	fd_close(&call->output);
	fd_close(&call->messages);
	*call = NO_CALL;
}

bool cluster_pause(const struct cluster *cluster)
{
	char signal;

	return poll(&(struct pollfd){ cluster->quit_fd, POLLIN, 0 }, 1, CHECK_INTERVAL_MS) > 0 &&
	       read(cluster->quit_fd, &signal, 1) == 1;
}

int cluster_interrupted(struct error *err)
{
	error_format(err, 0, "interrupted");
	err->code = EINTR;
	return -1;
}

int cluster_run(const struct cluster *cluster, const char *const *words, const char *input,
		struct buffer *output, struct error *err)
{
	scoped(call_deinit) struct call call = NO_CALL;
	uint64_t deadline = clock_now() + CALL_TIME;
	scoped_buffer messages = {};

	if (call_start(&call, cluster, words, err))
		return -1;
	if (input)
		fs_write_all(call.input, input, strlen(input));
	fd_close(&call.input);
	while (!call_has_ended(&call)) {
		if (cluster_pause(cluster))
			return cluster_interrupted(err);
		if (clock_now() > deadline)
			return error_set(err, "kubectl %s did not end in %g s", words[0],
					 clock_seconds(CALL_TIME));
	}
	read_file(call.output, output);
	call_read_messages(&call, &messages);
	return call.has_failed
		       ? error_set(err, "%s", messages.count ? messages.items : "kubectl failed")
		       : 0;
}

bool next_row(char **text, const char **fields, size_t count)
{
	char *line;

	/* A pod's message may have empty lines. */
	while ((line = strsep(text, "\n")) && !*line)
		;
	if (!line)
		return false;
	for (size_t i = 0; i < count; i++)
		fields[i] = strsep(&line, "\t") ?: "";
	return true;
}
