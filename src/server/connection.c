/*
 * evhttp 2.1 has only an idle timeout, and no callback for a new connection. The limits rely on
 * these facts, from http.c, bufferevent.c and listener.c of libevent 2.1.12:
 *
 * - evhttp calls the evhttp_set_bevcb() callback once for each accepted socket. When the accept has
 *   finished, the bufferevent's callback argument is the evhttp_connection. If the accept failed,
 *   the argument is NULL.
 * - An event that is activated during the accept runs before the socket is first read.
 * - evhttp_connection_free() calls the close callback, whoever frees the connection. It also frees
 *   the connection's request, so we never call it while a handler holds that request.
 * - With no evhttp timeout, evhttp frees a connection only after I/O on it. So a connection whose
 *   bufferevent is disabled stays open. Sending a reply enables reading and writing, and waiting
 *   for the next request enables reading.
 * - A request's completion callback runs when the kernel has the reply's last byte, before evhttp
 *   closes the connection or reads the next request.
 * - evhttp answers malformed requests itself, without calling the handler. The request's deadline
 *   covers those replies.
 * - The listener accepts in a loop, which ends as soon as a callback disables the listener.
 */
#include "server/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <poll.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"

#define MAX_HEADERS_SIZE (16 * KIB)
#define MAX_BODY_SIZE (16 * KIB)
#define MAX_UNPARSED_SIZE (64 * KIB)

#define REQUEST_TIME (10 * SECOND)
#define REPLY_TIME (10 * SECOND) /* plus the time that it takes at the rate below */
#define SLOWEST_BYTES_PER_SECOND (64 * KIB)

/*
 * A connection is not replaced until it is this old, and new ones wait in the listen queue. Without
 * this, clients that reconnect in a loop could push out a client that is about to send its request.
 */
#define GRACE_TIME (100 * MILLISECOND)

/* A reply that has been on its way for this long may be dropped to make room for a request. */
#define SLOW_REPLY_TIME SECOND

struct pool {
	struct evconnlistener *listener;
	struct event *resumer;
	request_handler *handle;
	void *context;
	VEC(struct connection *) connections;
};

struct connection {
	struct pool *pool;
	struct bufferevent *stream;
	struct evhttp_connection *http; /* NULL until the accept has finished */
	struct evhttp_request *request; /* from the handler's call until connection_send() */
	struct event *timer;
	int fd;
	uint64_t since; /* when it began to wait for its request, or to send a protected reply */
	bool is_protected;
};

static void start_timer(struct event *timer, uint64_t time)
{
	struct timeval after = { (time_t)(time / SECOND),
				 (suseconds_t)(time % SECOND / MICROSECOND) };

	evtimer_add(timer, &after);
}

/* The oldest connection of that kind that no handler holds. NULL if it is younger than `age`. */
static struct connection *find_oldest(const struct pool *pool, bool is_protected, uint64_t age)
{
	struct connection *oldest = NULL;

	vec_for_each(entry, &pool->connections)
		if ((*entry)->is_protected == is_protected && (*entry)->http &&
		    !(*entry)->request && (!oldest || (*entry)->since < oldest->since))
			oldest = *entry;
	return oldest && clock_now() - oldest->since >= age ? oldest : NULL;
}

static bool drop_oldest(struct pool *pool, bool is_protected, uint64_t age)
{
	struct connection *oldest = find_oldest(pool, is_protected, age);

	if (!oldest)
		return false;
	evhttp_connection_free(oldest->http);
	return true;
}

static void pause_accepting(struct pool *pool)
{
	evconnlistener_disable(pool->listener);
	if (!evtimer_pending(pool->resumer, NULL))
		start_timer(pool->resumer, GRACE_TIME / 10);
}

/* evhttp accepts without asking, so call this after any change that could leave no room. */
static void update_accepting(struct pool *pool)
{
	if (pool->connections.count < MAX_CONNECTIONS || find_oldest(pool, false, GRACE_TIME))
		evconnlistener_enable(pool->listener);
	else
		pause_accepting(pool);
}

static void resume_accepting(int fd, short what, void *pool)
{
	update_accepting(pool);
}

/* The listener's error callback is given evhttp's argument, so it cannot be given ours. */
static struct pool the_pool;

/* With a low RLIMIT_NOFILE, descriptors run out before the pool is full. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
	if (errno != EMFILE || !drop_oldest(&the_pool, false, GRACE_TIME))
		pause_accepting(&the_pool);
}

/* evhttp limits headers and bodies, but would buffer a chunk's size line of any length. */
static void limit_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
			void *context)
{
	struct connection *connection = context;

	if (evbuffer_get_length(input) > MAX_UNPARSED_SIZE)
		event_active(connection->timer, EV_TIMEOUT, 0);
}

static void on_close(struct evhttp_connection *http, void *context)
{
	struct connection *connection = context;
	struct pool *pool = connection->pool;

	for (size_t i = pool->connections.count; i--;)
		if (pool->connections.items[i] == connection)
			vec_remove_unordered(&pool->connections, i);
	evbuffer_remove_cb(bufferevent_get_input(connection->stream), limit_input, connection);
	bufferevent_decref(connection->stream);
	event_free(connection->timer);
	free(connection);
}

static void await_request(struct connection *connection)
{
	connection->is_protected = false;
	connection->since = clock_now();
	start_timer(connection->timer, REQUEST_TIME);
	update_accepting(connection->pool);
}

static void finish_accept(struct connection *connection)
{
	void *http;

	bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
	if (!http) {
		on_close(NULL, connection);
		return;
	}
	connection->http = http;
	connection->fd = bufferevent_getfd(connection->stream);
	evhttp_connection_set_closecb(http, on_close, connection);
	await_request(connection);
}

/* Runs once just after the accept, and after that only to drop the connection. */
static void on_timer(int fd, short what, void *context)
{
	struct connection *connection = context;

	if (connection->http)
		evhttp_connection_free(connection->http);
	else
		finish_accept(connection);
}

static struct bufferevent *on_accept(struct event_base *events, void *context)
{
	struct connection *connection = mem_new(struct connection);
	struct pool *pool = context;

	connection->pool = pool;
	connection->stream = bufferevent_socket_new(events, -1, 0);
	connection->timer = evtimer_new(events, on_timer, connection);
	if (!connection->stream || !connection->timer ||
	    !evbuffer_add_cb(bufferevent_get_input(connection->stream), limit_input, connection)) {
		/* Given NULL, evhttp would serve the connection with no limits. */
		log_error("out of memory");
		_exit(1);
	}
	bufferevent_incref(connection->stream);
	event_active(connection->timer, EV_TIMEOUT, 0);
	if (pool->connections.count >= MAX_CONNECTIONS)
		drop_oldest(pool, false, GRACE_TIME);
	vec_push(&pool->connections, connection);
	update_accepting(pool);
	return connection->stream;
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct pool *pool = context;
	struct connection **entry = pool->connections.items;

	while ((*entry)->http != evhttp_request_get_connection(request))
		entry++;

	struct connection *connection = *entry;

	/* Writing may be enabled for a "100 Continue". A write error would free the connection. */
	bufferevent_disable(connection->stream, EV_READ | EV_WRITE);
	event_del(connection->timer);
	connection->request = request;
	pool->handle(connection, pool->context);
	update_accepting(pool);
}

bool connections_serve(struct event_base *events, int listener, request_handler *handle,
		       void *context)
{
	struct evhttp *http = evhttp_new(events);
	struct evhttp_bound_socket *bound =
		http ? evhttp_accept_socket_with_handle(http, listener) : NULL;

	if (!bound)
		return false;
	the_pool = (struct pool){
		.listener = evhttp_bound_socket_get_listener(bound),
		.resumer = evtimer_new(events, resume_accepting, &the_pool),
		.handle = handle,
		.context = context,
	};
	evconnlistener_set_error_cb(the_pool.listener, on_accept_error);
	evhttp_set_max_headers_size(http, MAX_HEADERS_SIZE);
	evhttp_set_max_body_size(http, MAX_BODY_SIZE);
	evhttp_set_allowed_methods(http, UINT16_MAX);
	evhttp_set_bevcb(http, on_accept, &the_pool);
	evhttp_set_gencb(http, on_request, &the_pool);
	return the_pool.resumer != NULL;
}

struct evhttp_request *connection_request(const struct connection *connection)
{
	return connection->request;
}

bool connection_protect(struct connection *connection)
{
	size_t count = 0;

	vec_for_each(entry, &connection->pool->connections)
		count += (*entry)->is_protected;
	connection->is_protected =
		count < MAX_PROTECTED || drop_oldest(connection->pool, true, SLOW_REPLY_TIME);
	return connection->is_protected;
}

bool connection_is_abandoned(const struct connection *connection)
{
	return poll(&(struct pollfd){ connection->fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

static void on_reply_sent(struct evhttp_request *request, void *connection)
{
	await_request(connection);
}

void connection_send(struct connection *connection, int status)
{
	struct evhttp_request *request = take_ptr(connection->request);
	size_t size = evbuffer_get_length(evhttp_request_get_output_buffer(request));

	if (connection->is_protected)
		connection->since = clock_now();
	start_timer(connection->timer, REPLY_TIME + size / SLOWEST_BYTES_PER_SECOND * SECOND);
	evhttp_request_set_on_complete_cb(request, on_reply_sent, connection);
	evhttp_send_reply(request, status, NULL, NULL);
	/* Otherwise evhttp buffers pipelined requests, and drops the reply on a half-close. */
	bufferevent_disable(connection->stream, EV_READ);
}
