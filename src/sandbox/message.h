/* What passes between ctrprof and a helper over a stream socket: bytes, and a row of descriptors.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define MAX_MESSAGE_FDS 64
#define MAX_MESSAGE (256 * MIB)

/* Zeroed is empty. */
struct message {
	struct buffer bytes;
	fd_vec fds; /* -1 keeps the place of one that is missing */
};

#define message_add(message, value) buffer_add(&(message)->bytes, &(value), sizeof(value))

/* With its NUL, for cursor_string(). NULL is sent as "". */
void message_add_string(struct message *message, const char *text);

static inline void message_add_fd(struct message *message, int fd)
{
	vec_push(&message->fds, fd);
}

/* The descriptor in that place, or -1. The second makes it the caller's. */
int message_fd(const struct message *message, size_t index);
int message_take_fd(struct message *message, size_t index);

/* The first closes the descriptors. The second is for a message that only borrows them. */
void message_deinit(struct message *message);
void message_deinit_borrowed(struct message *message);

/* ---- For the sandbox itself ---- */

enum message_kind {
	MESSAGE_REQUEST,
	MESSAGE_QUESTION, /* from a helper, in the middle of a job */
	MESSAGE_NOTICE,	  /* the same, but it wants no reply */
	MESSAGE_REPLY,
	MESSAGE_ANSWER,
};

struct message_header {
	uint32_t kind;
	uint32_t fd_count;
	uint64_t fd_mask; /* which of those places have a descriptor */
	uint64_t size;
	int64_t job_type;
	uint64_t memory; /* in a request, what the helper may use; in an answer, what it does */
};

/* One end of a helper's socket. On a socket that does not block, a message moves in parts. */
struct channel {
	int socket;
	struct buffer unsent;
	size_t sent;
	struct message_header header; /* of the message that is arriving */
	struct message arriving;
	size_t received;
};

enum channel_state {
	CHANNEL_DONE,
	CHANNEL_WAITING,
	CHANNEL_BROKEN,
};

void channel_deinit(struct channel *channel);

/* The descriptors go with the first bytes, so they need not outlive this call. */
enum channel_state channel_send(struct channel *channel, struct message_header header,
				const struct message *message);
enum channel_state channel_flush(struct channel *channel);

/* With CHANNEL_DONE, `message` is the caller's and channel->header is its header. */
enum channel_state channel_receive(struct channel *channel, bool with_fds, struct message *message);

/* As sendmsg() and recvmsg(). With NULL for `fds`, any that come are dropped. */
ssize_t socket_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
ssize_t socket_receive(int socket, void *bytes, size_t size, fd_vec *fds, int flags);
