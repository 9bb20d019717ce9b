/* Include it before a file of bpf/runtimes, whose `source` is then a struct process_memory. */
#pragma once

#include "bpf/abi/id.h"
#include "process/memory.h"

static inline bool unwind_read_bytes(const void *source, __u64 address, void *bytes, __u64 size)
{
	return process_memory_read((struct process_memory *)source, address, bytes, size);
}

static inline bool unwind_read(const void *source, __u64 address, __u64 *word)
{
	return unwind_read_bytes(source, address, word, sizeof(*word));
}

static inline __u64 unwind_read_string(const void *source, __u64 address, void *bytes, __u64 size)
{
	char *text = bytes;
	__u64 length = 0;

	for (; length < size - 1; length++) {
		if (!unwind_read_bytes(source, address + length, &text[length], 1))
			return 0;
		if (!text[length])
			break;
	}
	return length;
}
