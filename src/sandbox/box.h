/*
 * A box holds open files without their being open in the process that holds the box.
 *
 * Each close() of a file on FUSE waits for its server, and no signal ends that wait. Dropping the
 * last reference to a container's root can sync a whole disk. So the event loop keeps containers'
 * files in boxes, which it hands to helpers, and it has a helper empty them in the end.
 *
 * A box is a Unix socket with one message in its queue. These fail with -1 and errno.
 */
#pragma once

#include <stddef.h>

/* The descriptors stay the caller's. */
int box_pack(const int *fds, size_t count);

/* A new descriptor for the one file in the box, which keeps it. */
int box_peek(int box);

void box_empty(int box);
