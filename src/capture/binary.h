/*
 * A file is what the kernel samples: one inode in one state, under its id. A binary is a content,
 * which the same file in many images shares, along with its unwind table and its names.
 */
#pragma once

#include "base/intern.h"
#include "capture/content.h"
#include "shared.h"

struct file {
	uint64_t id;
	char *path;
	struct binary *binary; /* NULL unless it was read */
	enum {
		FILE_MISSING, /* not found yet */
		FILE_READ,
		FILE_NOT_ELF,
		FILE_BROKEN, /* it broke the worker, and is not tried again */
	} state;
	struct build_id build_id;
	uint64_t code_offset; /* of its executable mapping */
	unsigned int misses;
	u64_vec linked; /* the chunks that the kernel has under this id */
	uint64_t last_used;
	pid_t last_pid;
	bool is_retired; /* the kernel no longer knows it, but counts may still refer to it */
	uint64_t retired_at;
};

struct binary {
	uint64_t id; /* changes when a debug file is added, so that workers parse it afresh */
	struct content contents[OBJECT_FILES];
	VEC(struct file *) files;
	struct map chunks; /* of the unwind table, by index */
	struct map names;  /* struct binary_name, by offset */
	struct interner strings;
	struct fetch *fetch;   /* from debuginfod, while it runs */
	bool pins_a_container; /* it reads a container's file in place */
	bool rows_failed, names_failed;
};

static inline struct worker_object binary_for_worker(const struct binary *binary)
{
	struct worker_object object = { .id = binary->id,
					.go = binary->contents[OBJECT_MAIN].info.go };

	for (int i = 0; i < OBJECT_FILES; i++)
		object.fds[i] = binary->contents[i].fd;
	return object;
}

static inline bool binary_is_intact(struct binary *binary)
{
	for (int i = 0; i < OBJECT_FILES; i++)
		if (!content_is_intact(&binary->contents[i]))
			return false;
	return true;
}
