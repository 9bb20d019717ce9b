/* What a helper writes to its socket. */
#include <sys/socket.h>

#include "fuzz.h"
#include "sandbox/message.h"

#define MAX_WRITTEN (16 * KIB) /* the socket takes that much with no reader */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int ends[2];

	assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));

	scoped(channel_deinit) struct channel channel = { .socket = ends[0] };

	/* With as many descriptors as the input's size says, whatever its header does. */
	socket_send(ends[1], data, MIN(size, MAX_WRITTEN), (int[]){ 0, 0, 0 }, size % 4);
	close(ends[1]);
	for (struct message message;
	     channel_receive(&channel, size & 4, &message) == CHANNEL_DONE;) {
		assert(message.bytes.count == channel.header.size && message.bytes.count < size);
		assert(message.fds.count <= MAX_MESSAGE_FDS);
		message_deinit(&message);
	}
	return 0;
}
