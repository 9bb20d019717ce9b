/* The worker process: the only place where containers' ELF and DWARF are parsed. */
#include <sys/prctl.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/map.h"
#include "elf/inspect.h"
#include "elf/names.h"
#include "elf/protocol.h"
#include "sandbox/confine.h"
#include "elf/worker.h"

static bool receive_request(struct request *request, int fds[OBJECT_FILES])
{
	union request_control control = {};
	struct iovec bytes = { request, sizeof(*request) };
	struct msghdr message = {
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	if (recvmsg(WORKER_SOCKET, &message, MSG_WAITALL) != sizeof(*request) ||
	    (message.msg_flags & MSG_CTRUNC))
		return false;

	struct cursor attached = cursor_at(&(struct cursor){ .base = (uint8_t *)control.bytes,
							     .size = message.msg_controllen },
					   CMSG_LEN(0));

	for (int i = 0; i < OBJECT_FILES; i++)
		fds[i] = request->fd_mask & 1U << i ? (int)cursor_u32(&attached) : -1;
	return true;
}

static bool receive_offsets(const struct request *request, uint64_t *offsets)
{
	struct iovec bytes = { offsets, request->offset_count * sizeof(*offsets) };
	struct msghdr message = { .msg_iov = &bytes, .msg_iovlen = 1 };

	return request->offset_count <= MAX_NAMES_IN_BATCH &&
	       (!bytes.iov_len ||
		recvmsg(WORKER_SOCKET, &message, MSG_WAITALL) == (ssize_t)bytes.iov_len);
}

static struct object *object_for(struct map *objects, const struct request *request,
				 int fds[OBJECT_FILES])
{
	struct object *object = map_get(objects, request->object);

	if (!object) {
		object = object_create(fds, &request->go);
		map_set(objects, request->object, object);
		memset(fds, -1, OBJECT_FILES * sizeof(*fds));
	}
	return object;
}

static void answer(struct map *objects, const struct request *request, int fds[OBJECT_FILES],
		   const uint64_t *offsets, struct buffer *out)
{
	if (request->type == REQUEST_INSPECT || request->type == REQUEST_DETECT) {
		struct object_info info;

		if (request->type == REQUEST_DETECT)
			inspect_interpreter(fds[0], &info);
		else
			inspect_file(fds[0], fds[1], request->argument, &info);
		buffer_add(out, &info, sizeof(info));
		return;
	}

	struct object *object = object_for(objects, request, fds);

	if (request->type == REQUEST_ROWS)
		object_rows(object, request->argument, out);
	for (size_t i = 0; i < request->offset_count; i++)
		names_write(object, offsets[i], request->argument, out);
}

static bool serve_request(struct map *objects)
{
	static uint64_t offsets[MAX_NAMES_IN_BATCH];
	scoped_buffer out = {};
	struct request request;
	int fds[OBJECT_FILES];
	uint32_t length = 0;

	if (!receive_request(&request, fds) || !receive_offsets(&request, offsets))
		return false;
	if (request.type == REQUEST_FORGET) {
		object_destroy(map_remove(objects, request.object));
		return true;
	}

	buffer_add(&out, &length, sizeof(length));
	answer(objects, &request, fds, offsets, &out);
	for (int i = 0; i < OBJECT_FILES; i++)
		fd_close(&fds[i]);
	length = out.count - sizeof(length);
	memcpy(out.items, &length, sizeof(length));
	return !fs_write_all(WORKER_SOCKET, out.items, out.count);
}

int worker_main(const char *name)
{
	struct map objects = {};
	struct error err;

	prctl(PR_SET_NAME, name);
	if (sandbox_enter(&err)) {
		log_error("%s", err.text);
		return WORKER_UNCONFINED;
	}
	close(STDERR_FILENO); /* it may be the user's terminal */
	while (serve_request(&objects))
		;
	return 0;
}
