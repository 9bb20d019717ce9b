#include "sandbox/message.h"

#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_MESSAGE_FDS * sizeof(int))];
};

void message_add_string(struct message *message, const char *text)
{
	buffer_add(&message->bytes, text ?: "", strlen(text ?: "") + 1);
}

int message_fd(const struct message *message, size_t index)
{
	return index < message->fds.count ? message->fds.items[index] : -1;
}

int message_take_fd(struct message *message, size_t index)
{
	return index < message->fds.count ? take_fd(&message->fds.items[index]) : -1;
}

void message_deinit(struct message *message)
{
	fd_vec_close(&message->fds);
	vec_free(&message->bytes);
}

void message_deinit_borrowed(struct message *message)
{
	vec_free(&message->fds);
	vec_free(&message->bytes);
}

ssize_t socket_send(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
	union control control = {};
	struct iovec part = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (count > MAX_MESSAGE_FDS) {
		errno = ETOOMANYREFS;
		return -1;
	}
	if (count) {
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), fds, count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t socket_receive(int socket, void *bytes, size_t size, fd_vec *fds, int flags)
{
	union control control = {};
	struct iovec part = { bytes, size };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = fds ? &control : NULL,
				  .msg_controllen = fds ? sizeof(control) : 0 };
	ssize_t got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);

	if (got > 0 && fds && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		vec_append(fds, control.bytes + CMSG_LEN(0),
			   (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
	return got;
}

void channel_deinit(struct channel *channel)
{
	fd_close(&channel->socket);
	vec_free(&channel->unsent);
	message_deinit(&channel->arriving);
}

enum channel_state channel_flush(struct channel *channel)
{
	while (channel->sent < channel->unsent.count) {
		ssize_t sent = socket_send(channel->socket, channel->unsent.items + channel->sent,
					   channel->unsent.count - channel->sent, NULL, 0);

		if (sent < 0)
			return errno == EAGAIN ? CHANNEL_WAITING : CHANNEL_BROKEN;
		channel->sent += sent;
	}
	vec_free(&channel->unsent);
	channel->sent = 0;
	return CHANNEL_DONE;
}

enum channel_state channel_send(struct channel *channel, struct message_header header,
				const struct message *message)
{
	scoped_vec fd_vec present = {};

	header.size = message->bytes.count;
	header.fd_count = MIN(message->fds.count, MAX_MESSAGE_FDS);
	for (size_t i = 0; i < header.fd_count; i++) {
		if (message->fds.items[i] >= 0) {
			header.fd_mask |= 1UL << i;
			vec_push(&present, message->fds.items[i]);
		}
	}
	buffer_add(&channel->unsent, &header, sizeof(header));
	buffer_add(&channel->unsent, message->bytes.items, message->bytes.count);

	/* The other end has read all earlier messages, so there is room for a start. */
	ssize_t sent = socket_send(channel->socket, channel->unsent.items, channel->unsent.count,
				   present.items, present.count);

	if (sent < 0)
		return CHANNEL_BROKEN;
	channel->sent = sent;
	return channel_flush(channel);
}

/* Puts each descriptor in its place. False if some did not arrive. */
static bool spread_fds(const struct message_header *header, fd_vec *fds)
{
	scoped(fd_vec_close) fd_vec arrived = *fds;
	size_t next = 0;

	*fds = (fd_vec){};
	if (header->fd_count > MAX_MESSAGE_FDS ||
	    (size_t)__builtin_popcountl(header->fd_mask) != arrived.count)
		return false;
	for (size_t i = 0; i < header->fd_count; i++)
		vec_push(fds, next < arrived.count && header->fd_mask >> i & 1
				      ? take_fd(&arrived.items[next++])
				      : -1);
	return true;
}

enum channel_state channel_receive(struct channel *channel, bool with_fds, struct message *message)
{
	struct message_header *header = &channel->header;
	struct buffer *bytes = &channel->arriving.bytes;

	while (channel->received < sizeof(*header) || bytes->count < header->size) {
		bool in_header = channel->received < sizeof(*header);

		if (!in_header && header->size > MAX_MESSAGE)
			return CHANNEL_BROKEN;
		if (!in_header)
			vec_reserve(bytes, header->size - bytes->count);

		void *to = in_header ? (char *)header + channel->received
				     : bytes->items + bytes->count;
		size_t left = in_header ? sizeof(*header) - channel->received
					: header->size - bytes->count;
		ssize_t got = socket_receive(channel->socket, to, left,
					     with_fds ? &channel->arriving.fds : NULL, 0);

		if (got <= 0)
			return got && errno == EAGAIN ? CHANNEL_WAITING : CHANNEL_BROKEN;
		*(in_header ? &channel->received : &bytes->count) += got;
	}
	if (!spread_fds(header, &channel->arriving.fds))
		return CHANNEL_BROKEN;
	*message = channel->arriving;
	channel->arriving = (struct message){};
	channel->received = 0;
	return CHANNEL_DONE;
}
