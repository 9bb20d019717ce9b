/* A process with SIZE bytes of memory at BASE, which may end between any two reads. */
#pragma once

#include <sys/syscall.h>

#include "fuzz.h"
#include "process/memory.h"
#include "process_layout.h"

static int process_fd = -1;
static uint8_t process_bytes[SIZE];
static unsigned int reads_left;

/* This replaces the C library's, and answers for process_fd as /proc/PID/mem would. */
ssize_t pread(int fd, void *bytes, size_t size, off_t address)
{
	uint64_t at = (uint64_t)address - BASE;

	if (fd != process_fd)
		return syscall(SYS_pread64, fd, bytes, size, address);
	if (!reads_left)
		return 0;
	reads_left--;
	if (at >= SIZE) {
		errno = EIO;
		return -1;
	}
	memcpy(bytes, process_bytes + at, size = MIN(size, SIZE - at));
	return (ssize_t)size;
}

/* Every page gets the same bytes, so that a small input can take many reads. */
static inline void process_load(const uint8_t *data, size_t size)
{
	if (process_fd < 0)
		process_fd = memfd_create("memory", 0);
	memset(process_bytes, 0, SIZE);
	for (size_t at = 0; at < SIZE; at += PAGE)
		memcpy(process_bytes + at, data, MIN(size, PAGE));
}

/* Brings it to life. The low bits of the input's last byte, unless 0, say for how many reads. */
static inline void process_start(const uint8_t *data, size_t size)
{
	reads_left = (size ? data[size - 1] % 32 : 0) ?: UINT32_MAX;
}
