#include "server/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"

#define REQUEST_TIME (10 * SECOND)
#define REPLY_TIME (10 * SECOND) /* plus the time that it takes at the rate below */
#define SLOWEST_BYTES_PER_SECOND (64 * KIB)
#define LINGER_TIME (2 * SECOND)

/*
 * A connection is not replaced until it is this old, and new ones wait in the listen queue. Without
 * this, clients that reconnect in a loop could push out a client that is about to send its request.
 */
#define GRACE_TIME (100 * MILLISECOND)

/* A reply that has been on its way for this long may be dropped to make room for a request. */
#define SLOW_REPLY_TIME SECOND

#define ACCEPTS_PER_TURN 32 /* of the event loop, so that open connections are served too */

enum connection_state {
	READING,
	HANDLING, /* waiting for connection_send() */
	WRITING,
	LINGERING, /* close() with unread input sends a reset, which could discard the reply */
};

struct pool {
	struct event_base *events;
	struct event *acceptor, *resumer;
	request_handler *handle;
	void *context;
	VEC(struct connection *) connections;
};

struct connection {
	struct pool *pool;
	int fd;
	struct event *io, *deadline;
	enum connection_state state;
	uint64_t since; /* when it began to wait for its request, or to send a protected reply */
	bool is_protected, keep_alive;
	struct request request;
	struct buffer output;
	size_t sent, received;
	char input[MAX_HEAD_SIZE];
};

static void start_timer(struct event *timer, uint64_t time)
{
	struct timeval after = { (time_t)(time / SECOND),
				 (suseconds_t)(time % SECOND / MICROSECOND) };

	evtimer_add(timer, &after);
}

static void destroy(struct connection *connection)
{
	struct pool *pool = connection->pool;

	for (size_t i = pool->connections.count; i--;)
		if (pool->connections.items[i] == connection)
			vec_remove_unordered(&pool->connections, i);
	if (connection->io)
		event_free(connection->io);
	if (connection->deadline)
		event_free(connection->deadline);
	close(connection->fd);
	request_deinit(&connection->request);
	vec_free(&connection->output);
	free(connection);
}

static void on_deadline(int fd, short what, void *connection)
{
	destroy(connection);
}

static void on_ready(int fd, short what, void *context);

/* Waits once for EV_READ or EV_WRITE. */
static void watch(struct connection *connection, short what)
{
	event_del(connection->io);
	event_assign(connection->io, connection->pool->events, connection->fd, what, on_ready,
		     connection);
	event_add(connection->io, NULL);
}

static void await_request(struct connection *connection)
{
	connection->state = READING;
	connection->since = clock_now();
	start_timer(connection->deadline, REQUEST_TIME);
	/* A pipelined request may be in `input` already. EV_WRITE gets to it on the next turn. */
	watch(connection, connection->received ? EV_WRITE : EV_READ);
}

/* `size` is that of the head, or 0 if the head does not fit in `input`. */
static void dispatch(struct connection *connection, size_t size)
{
	enum http_status status = STATUS_BAD_REQUEST;
	struct error err;

	error_format(&err, 0, "expected at most %d bytes of headers", MAX_HEAD_SIZE);
	if (size)
		status = request_parse(&connection->request, connection->input, size, &err);
	connection->request.keep_alive &= status == STATUS_OK;
	connection->received -= size;
	memmove(connection->input, connection->input + size, connection->received);
	connection->state = HANDLING;
	event_del(connection->io);
	event_del(connection->deadline);
	connection->pool->handle(connection, status, err.text, connection->pool->context);
}

/* These three return false once the connection is finished or broken. */
static bool read_request(struct connection *connection)
{
	size_t size = request_head_size(connection->input, connection->received);

	if (!size) {
		ssize_t got = recv(connection->fd, connection->input + connection->received,
				   sizeof(connection->input) - connection->received, 0);

		if (!got || (got < 0 && errno != EAGAIN))
			return false;
		connection->received += MAX(got, 0);
		size = request_head_size(connection->input, connection->received);
	}
	if (size || connection->received == sizeof(connection->input))
		dispatch(connection, size);
	else
		watch(connection, EV_READ);
	return true;
}

static bool write_reply(struct connection *connection)
{
	ssize_t sent = send(connection->fd, connection->output.items + connection->sent,
			    connection->output.count - connection->sent, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN)
		return false;
	connection->sent += MAX(sent, 0);
	if (connection->sent < connection->output.count) {
		watch(connection, EV_WRITE);
		return true;
	}
	vec_free(&connection->output);
	connection->is_protected = false;
	if (connection->keep_alive) {
		await_request(connection);
		return true;
	}
	shutdown(connection->fd, SHUT_WR);
	connection->state = LINGERING;
	start_timer(connection->deadline, LINGER_TIME);
	watch(connection, EV_READ);
	return true;
}

static bool discard_input(struct connection *connection)
{
	ssize_t got = recv(connection->fd, connection->input, sizeof(connection->input), 0);

	watch(connection, EV_READ);
	return got > 0 || (got < 0 && errno == EAGAIN);
}

static void on_ready(int fd, short what, void *context)
{
	struct connection *connection = context;
	bool is_open = connection->state == READING   ? read_request(connection)
		       : connection->state == WRITING ? write_reply(connection)
						      : discard_input(connection);

	if (!is_open)
		destroy(connection);
}

static void add_connection(struct pool *pool, int fd)
{
	struct connection *connection = mem_new(struct connection);

	connection->pool = pool;
	connection->fd = fd;
	connection->io = event_new(pool->events, fd, EV_READ, on_ready, connection);
	connection->deadline = evtimer_new(pool->events, on_deadline, connection);
	vec_push(&pool->connections, connection);
	if (!connection->io || !connection->deadline) {
		destroy(connection);
		return;
	}
	await_request(connection);
	on_ready(fd, EV_READ, connection); /* the request is usually there already */
}

/* The oldest connection that is not protected, or NULL if even that one is too new. */
static struct connection *choose_victim(const struct pool *pool)
{
	struct connection *oldest = NULL;

	vec_for_each(entry, &pool->connections)
		if (!(*entry)->is_protected && (*entry)->state != HANDLING &&
		    (!oldest || (*entry)->since < oldest->since))
			oldest = *entry;
	return oldest && clock_now() - oldest->since >= GRACE_TIME ? oldest : NULL;
}

static void pause_accepting(struct pool *pool)
{
	event_del(pool->acceptor);
	start_timer(pool->resumer, GRACE_TIME / 10);
}

static void resume_accepting(int fd, short what, void *pool)
{
	event_add(((struct pool *)pool)->acceptor, NULL);
}

static void on_acceptable(int listener, short what, void *context)
{
	struct pool *pool = context;

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		bool is_full = pool->connections.count >= MAX_CONNECTIONS;
		struct connection *victim = is_full ? choose_victim(pool) : NULL;

		if (is_full && !victim) {
			pause_accepting(pool);
			return;
		}

		int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		int error = fd < 0 ? errno : 0;

		/* With a low RLIMIT_NOFILE, descriptors run out before the pool is full. */
		if (error == EMFILE && !i)
			victim = choose_victim(pool);
		if (victim && (fd >= 0 || error == EMFILE))
			destroy(victim);
		else if (error && error != EAGAIN && !i)
			pause_accepting(pool);
		if (fd < 0)
			return;
		add_connection(pool, fd);
	}
}

bool connections_serve(struct event_base *events, int listener, request_handler *handle,
		       void *context)
{
	struct pool *pool = mem_new(struct pool);

	*pool = (struct pool){
		.events = events,
		.acceptor = event_new(events, listener, EV_READ | EV_PERSIST, on_acceptable, pool),
		.resumer = evtimer_new(events, resume_accepting, pool),
		.handle = handle,
		.context = context,
	};
	return pool->acceptor && pool->resumer && !event_add(pool->acceptor, NULL);
}

const struct request *connection_request(const struct connection *connection)
{
	return &connection->request;
}

bool connection_protect(struct connection *connection)
{
	struct connection *slowest = NULL;
	size_t count = 0;

	vec_for_each(entry, &connection->pool->connections) {
		struct connection *other = *entry;

		count += other->is_protected;
		if (other->is_protected && other->state == WRITING &&
		    (!slowest || other->since < slowest->since))
			slowest = other;
	}
	if (count >= MAX_PROTECTED) {
		if (!slowest || clock_now() - slowest->since < SLOW_REPLY_TIME)
			return false;
		destroy(slowest);
	}
	connection->is_protected = true;
	return true;
}

bool connection_is_abandoned(const struct connection *connection)
{
	return poll(&(struct pollfd){ connection->fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

void connection_send(struct connection *connection, struct buffer *reply, bool keep_alive)
{
	request_deinit(&connection->request);
	if (connection->is_protected)
		connection->since = clock_now();
	connection->state = WRITING;
	connection->keep_alive = keep_alive;
	connection->output = *reply;
	connection->sent = 0;
	*reply = (struct buffer){};
	start_timer(connection->deadline,
		    REPLY_TIME + connection->output.count / SLOWEST_BYTES_PER_SECOND * SECOND);
	watch(connection, EV_WRITE);
}
