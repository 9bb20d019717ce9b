/* What every fuzz target includes. tools/fuzz has their seeds, and runs them. */
#pragma once

#include <assert.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/fs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* In a file of its own, from its start. */
static inline int as_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);

	fs_write_all(fd, data, size);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

/* Up to its first NUL; to be freed. */
static inline char *as_text(const uint8_t *data, size_t size)
{
	return mem_strndup((const char *)data, size);
}
