/*
 * A file is what the kernel samples: one inode in one state, under its id. A binary is a content,
 * which the same file in many images shares, along with its unwind table and its names.
 */
#pragma once

#include "base/intern.h"
#include "binary/content.h"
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
	uint64_t given_up_at; /* when the kernel was told to stop asking about it; else 0 */
	u64_vec linked;	      /* the chunks that the kernel has under this id */
	bool is_walked;	      /* the kernel walks the frames of the interpreter in it */
	uint64_t last_used;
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
	struct fetch *fetch; /* from debuginfod, while it runs */
	uint64_t refetch_at; /* after a download that took too long; else 0 */
	unsigned int timeouts;
	/* Set if it reads a container's file in place, which keeps that file system alive. */
	struct {
		uint64_t place;
		pid_t pid; /* the last process there that was sampled in it */
		uint64_t last_used;
	} lender;
	bool is_stale; /* its lender is gone, or its file was rewritten: it must be read afresh */
	bool rows_failed, names_failed;
	bool names_are_put_off; /* they failed for want of a resource: only until the next sweep */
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
	bool intact = true;

	for (int i = 0; i < OBJECT_FILES; i++)
		intact &= content_is_intact(&binary->contents[i]);
	binary->is_stale |= !intact;
	return intact;
}

/* Whether its bytes are not at hand: it was never opened, or only its debug file was. */
static inline bool file_is_absent(const struct file *file)
{
	return file->binary ? file->binary->contents[OBJECT_MAIN].fd < 0
			    : file->state == FILE_MISSING;
}

/* NULL unless a runtime was recognised in it. */
static inline const struct interpreter *file_interpreter(const struct file *file)
{
	const struct interpreter *interpreter =
		file->binary ? &file->binary->contents[OBJECT_MAIN].info.interpreter : NULL;

	return interpreter && interpreter->kind ? interpreter : NULL;
}
