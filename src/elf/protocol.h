/*
 * What passes between ctrprof and its worker, over a stream socket. A request is this header, with
 * descriptors attached, then its offsets. An answer is a 32-bit length, then that many bytes.
 */
#pragma once

#include <sys/socket.h>

#include "elf/object.h"

#define WORKER_ARGUMENT "--internal-worker"
#define WORKER_SOCKET 3
#define MAX_ANSWER (256 * MIB)

/* How the worker exits when it cannot confine itself. */
#define WORKER_UNCONFINED 78

enum request_type {
	REQUEST_INSPECT, /* a file and its snapshot; answers with a struct object_info */
	REQUEST_DETECT,	 /* a file; the same, with only its interpreter filled in */
	REQUEST_ROWS,	 /* answers with packed rows */
	REQUEST_NAMES,	 /* answers with names for each offset */
	REQUEST_FORGET,	 /* has no answer */
};

/*
 * Every request carries its files, so a new worker needs no history. The worker keeps what it has
 * parsed under `object` until it is told to forget it.
 */
struct request {
	uint32_t type;
	uint32_t fd_mask; /* which of the OBJECT_FILES are attached */
	uint64_t object;
	uint64_t argument; /* whether to compute a CRC; a chunk's index; the code's offset */
	uint64_t offset_count;
	struct go_location go;
};

/* Room for one request's descriptors. */
union request_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(OBJECT_FILES * sizeof(int))];
};
