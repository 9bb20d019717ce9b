/* The answers of the programs that userspace runs on demand. */
#pragma once

#include "bpf/abi/id.h"

struct inode_key {
	__u64 ino;
	__u32 dev, generation;
};

/* What the probe_file program says of a file that ctrprof or one of its helpers has open and
 * mapped. */
struct file_probe {
	__u64 file; /* the id that samples in it get; 0 if the mapping was not found */
	struct inode_key mapped, opened; /* these differ on overlayfs */
	__u64 time;
	__s64 system_call; /* that the caller is in, by its saved registers */
};

/* What the name_address program writes to. */
#define KERNEL_NAME_SIZE 512
