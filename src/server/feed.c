#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "profile/pprof.h"
#include "sandbox/helper.h"
#include "server/metrics.h"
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

static struct profile *read_source(const struct profile_source *source,
				   const struct link_request *request, struct error *err)
{
	struct time_range range = { { request->since, request->since_is_offset },
				    { request->until, request->until_is_offset } };

	if (!time_range_is_set(&range))
		return source->take(source->context);
	if (!source->look_back)
		return error_set_null(
			err,
			"this server keeps no past samples: since and until need `serve --attach`");
	return source->look_back(source->context, &range, err);
}

static void make_answer(const struct profile_source *source, const struct archive *store,
			const struct link_request *request, struct buffer *message)
{
	struct error err = { .text = "no samples are coming" };
	scoped_profile profile = request->is_for_pushes ? NULL : read_source(source, request, &err);
	struct link_answer head = { .is_error = !profile && !request->is_for_pushes };

	buffer_add(message, &head, sizeof(head));
	if (profile)
		pprof_write_plain(profile, message);
	else if (head.is_error)
		buffer_add_string(message, err.text);
	else if (store)
		metrics_add_pushes(store, message);
	head.size = message->count - sizeof(head);
	memcpy(message->items, &head, sizeof(head));
}

/*
 * While the link is full, the capture loop keeps running. Gives up if `quit_fd` is readable or the
 * HTTP process has died.
 */
static void answer(const struct server_link *link, const struct profile_source *source,
		   const struct archive *store, const struct link_request *request, int quit_fd)
{
	struct pollfd fds[] = { { quit_fd, POLLIN, 0 }, { link->fd, POLLOUT, 0 } };
	scoped_buffer message = {};

	make_answer(source, store, request, &message);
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

int server_feed(const struct server_link *link, const struct profile_source *source,
		const struct archive *store, int quit_fd, struct error *err)
{
	struct pollfd fds[] = { { quit_fd, POLLIN, 0 }, { link->fd, POLLIN, 0 } };

	for (struct link_request request;;) {
		source->wait(source->context, fds, ARRAY_SIZE(fds), clock_now() + 60 * SECOND);
		if (fds[0].revents)
			return 0;
		if (fds[1].revents && read(link->fd, &request, sizeof(request)) != sizeof(request))
			return error_set(err, "the HTTP server's process has died");
		if (fds[1].revents)
			answer(link, source, store, &request, quit_fd);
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
