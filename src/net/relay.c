#include "net/relay.h"

#include <event2/event.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/vec.h"

#define MAX_BACKLOG (256 * KIB)

struct relay {
	struct bufferevent *client; /* borrowed */
	struct bufferevent *inner;  /* our end of the client's socket pair */
	struct bufferevent *outer;  /* the real socket */
	struct tls *tls;
	bool is_connected, has_ended;
	bool is_drained; /* nothing more will be added for the client */
	int failure;	 /* errno */
	uint64_t last_progress;
};

static void on_progress(struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *data)
{
	((struct relay *)data)->last_progress = clock_now();
}

static void on_event(struct bufferevent *outer, short what, void *data)
{
	struct relay *relay = data;

	relay->last_progress = clock_now();
	if (what & BEV_EVENT_ERROR)
		relay->failure = errno ?: EIO;
	if (what & BEV_EVENT_CONNECTED)
		relay->is_connected = true;
	else
		relay->has_ended = true;
}

/* Takes the socket. */
static struct bufferevent *wrap_socket(const struct relay *relay, int socket)
{
	struct bufferevent *wrapped =
		socket < 0 ? NULL
			   : bufferevent_socket_new(bufferevent_get_base(relay->client), socket,
						    BEV_OPT_CLOSE_ON_FREE);

	if (!wrapped)
		fd_close(&socket);
	return wrapped;
}

static int replace_client_socket(struct relay *relay, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "make a socket pair");

	scoped_fd theirs = ends[0];

	if (relay->inner)
		bufferevent_free(relay->inner);
	relay->inner = wrap_socket(relay, ends[1]);
	if (!relay->inner || bufferevent_enable(relay->inner, EV_READ) ||
	    dup3(theirs, bufferevent_getfd(relay->client), O_CLOEXEC) < 0)
		return error_errno(err, "take over a connection");
	return 0;
}

static int take_over(struct relay *relay, struct error *err)
{
	relay->outer =
		wrap_socket(relay, fcntl(bufferevent_getfd(relay->client), F_DUPFD_CLOEXEC, 0));
	if (!relay->outer)
		return error_errno(err, "take over a connection");
	bufferevent_setcb(relay->outer, NULL, NULL, on_event, relay);
	/* With no address, it waits for the connection that is under way. */
	if (bufferevent_socket_connect(relay->outer, NULL, 0) ||
	    !evbuffer_add_cb(bufferevent_get_input(relay->outer), on_progress, relay) ||
	    !evbuffer_add_cb(bufferevent_get_output(relay->outer), on_progress, relay))
		return error_errno(err, "take over a connection");
	return replace_client_socket(relay, err);
}

struct relay *relay_create(struct bufferevent *client, struct error *err)
{
	struct relay *relay = mem_new(struct relay);

	*relay = (struct relay){ .client = client, .last_progress = clock_now() };
	if (!take_over(relay, err))
		return relay;
	relay_destroy(relay);
	return NULL;
}

void relay_destroy(struct relay *relay)
{
	if (!relay)
		return;
	tls_destroy(relay->tls);
	if (relay->inner)
		bufferevent_free(relay->inner);
	if (relay->outer)
		bufferevent_free(relay->outer);
	free(relay);
}

int relay_start_tls(struct relay *relay, const struct tls_config *config, const char *host,
		    struct error *err)
{
	struct evbuffer *unparsed = bufferevent_get_input(relay->client);

	evbuffer_drain(unparsed, evbuffer_get_length(unparsed));
	if (replace_client_socket(relay, err))
		return -1;
	relay->tls = tls_create(config, host, bufferevent_get_input(relay->outer),
				bufferevent_get_output(relay->outer), err);
	return relay->tls ? 0 : -1;
}

static enum tls_state move_bytes(struct relay *relay, struct error *err)
{
	struct evbuffer *to_send = bufferevent_get_input(relay->inner);
	struct evbuffer *received = bufferevent_get_output(relay->inner);

	if (relay->tls)
		return tls_advance(relay->tls, to_send, received, err);
	bufferevent_write_buffer(relay->outer, to_send);
	bufferevent_read_buffer(relay->outer, received);
	return TLS_OPEN;
}

static enum relay_state describe_end(const struct relay *relay, struct error *err)
{
	if (!relay->failure)
		return RELAY_CLOSED;
	error_format(err, relay->failure, relay->is_connected ? "the connection broke" : "connect");
	return relay->is_connected ? RELAY_BROKEN : RELAY_UNREACHABLE;
}

enum relay_state relay_advance(struct relay *relay, struct error *err)
{
	if (!relay->is_connected)
		return relay->has_ended ? describe_end(relay, err) : RELAY_CONNECTING;

	enum tls_state state = relay->is_drained ? TLS_CLOSED : move_bytes(relay, err);
	size_t backlog = evbuffer_get_length(bufferevent_get_output(relay->inner));

	if (state == TLS_FAILED)
		return RELAY_INSECURE;
	relay->is_drained = relay->has_ended || state == TLS_CLOSED;
	if (relay->is_drained || backlog > MAX_BACKLOG)
		bufferevent_disable(relay->outer, EV_READ);
	else
		bufferevent_enable(relay->outer, EV_READ);
	if (!relay->is_drained || backlog)
		return RELAY_OPEN;
	shutdown(bufferevent_getfd(relay->inner), SHUT_WR);
	return describe_end(relay, err);
}

uint64_t relay_last_progress(const struct relay *relay)
{
	return relay->last_progress;
}
