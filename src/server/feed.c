#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "profile/pprof.h"
#include "sandbox/helper.h"
#include "server/server.h"

/* It ends when the link is closed. */
static int run_server(int link, const void *options)
{
	struct error err;

	server_main(link, options, &err);
	log_error("%s", err.text);
	return 1;
}

int server_start(struct server_link *link, const struct server_options *options, struct error *err)
{
	link->pid = helper_fork("ctrprof-http", run_server, options, &link->fd, err);
	return link->pid < 0 ? -1 : 0;
}

/*
 * Ends the current interval and sends its profile. While the link is full, the capture loop keeps
 * running. Gives up if `quit_fd` is readable or the HTTP process has died.
 */
static void send_interval(const struct server_link *link, const struct profile_source *source,
			  int quit_fd)
{
	struct pollfd fds[] = { { quit_fd, POLLIN, 0 }, { link->fd, POLLOUT, 0 } };
	scoped_profile profile = source->take(source->context);
	scoped_buffer message = {};
	uint64_t size = 0;

	buffer_add(&message, &size, sizeof(size));
	pprof_write_plain(profile, &message);
	size = message.count - sizeof(size);
	memcpy(message.items, &size, sizeof(size));
	for (size_t done = 0; done < message.count && !fds[0].revents;) {
		ssize_t sent =
			send(link->fd, message.items + done, message.count - done, MSG_NOSIGNAL);

		if (sent >= 0)
			done += sent;
		else if (errno == EAGAIN)
			source->wait(source->context, fds, ARRAY_SIZE(fds), clock_now() + SECOND);
		else
			return;
	}
}

int server_feed(const struct server_link *link, const struct profile_source *source, int quit_fd,
		struct error *err)
{
	struct pollfd fds[] = { { quit_fd, POLLIN, 0 }, { link->fd, POLLIN, 0 } };

	for (char byte;;) {
		source->wait(source->context, fds, ARRAY_SIZE(fds), clock_now() + 60 * SECOND);
		if (fds[0].revents)
			return 0;
		if (fds[1].revents && read(link->fd, &byte, 1) != 1)
			return error_set(err, "the HTTP server's process has died");
		if (fds[1].revents)
			send_interval(link, source, quit_fd);
	}
}

void server_stop(struct server_link *link)
{
	if (!link->pid)
		return;
	fd_close(&link->fd);
	if (link->pid > 0)
		waitpid(link->pid, NULL, 0);
}
