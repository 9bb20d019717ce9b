#include "sandbox/box.h"

#include <sys/socket.h>

#include "sandbox/message.h"

int box_pack(const int *fds, size_t count)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
		return -1;

	scoped_fd box = ends[0];
	scoped_fd lid = ends[1];

	return socket_send(lid, "", 1, fds, count) == 1 ? take_fd(&box) : -1;
}

int box_peek(int box)
{
	scoped(fd_vec_close) fd_vec fds = {};
	char byte;

	if (socket_receive(box, &byte, 1, &fds, MSG_PEEK) == 1 && fds.count == 1)
		return take_fd(fds.items);
	errno = EBADF;
	return -1;
}

/* Files that nobody receives are released without being closed, which FUSE does not wait for. */
void box_empty(int box)
{
	char byte;

	socket_receive(box, &byte, 1, NULL, 0);
}
