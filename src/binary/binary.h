/*
 * A file is what the kernel samples: one inode in one state, under its id. A binary is a content.
 * Files with the same bytes share one binary, and so one unwind table. Debug files are files too.
 *
 * Only src/binary changes these.
 */
#pragma once

#include "base/backoff.h"
#include "base/vec.h"
#include "bpf/abi/runtime.h"
#include "elf/info.h"

/* What shows that a file has been rewritten. */
struct file_stamp {
	uint64_t size, mtime;
};

struct binary {
	uint64_t id; /* never used again */
	struct object_info info;
	/*
	 * A sealed snapshot of the parts that are needed, or for a large file the file itself. That
	 * may still change, so it is shared with no other file. A container's is in a box.
	 */
	int fd;
	bool is_in_place, is_boxed;
	struct file_stamp stamp;
	size_t memory; /* that a snapshot takes */
	VEC(struct file *) files;
	bool is_mapped; /* it is code that ran, and no mere debug file */
	/* For one in a box, the container whose file system it keeps alive. */
	struct {
		uint64_t owner;
		pid_t pid; /* the last process there that was sampled in it */
		uint64_t last_used;
	} lender;
	bool is_stale; /* its lender is gone, or its file was rewritten: it must be read afresh */
};

struct file {
	uint64_t id;
	char *path;
	enum {
		FILE_MISSING, /* not read yet */
		FILE_READ,
		FILE_NOT_ELF,
		FILE_BROKEN, /* it broke a parser, and is not tried again */
	} state;
	struct binary *binary; /* NULL unless it was read */
	/*
	 * 0 if the kernel proved that the bytes are this file's. Otherwise they only look like it,
	 * and this is the container that had them. Any other container looks for its own.
	 */
	uint64_t supplier;
	struct build_id build_id;
	uint64_t code_offset;	       /* of its executable mapping */
	struct runtime_file *runtime;  /* NULL unless one was recognised in it */
	struct inspection *inspection; /* while it is being read */
	struct backoff retry;
	uint64_t last_used;
	bool is_retired; /* the kernel no longer knows it, but counts may still refer to it */
	uint64_t retired_at;
};
