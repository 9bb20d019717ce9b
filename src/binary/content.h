/* A file's bytes, made safe to keep: a sealed snapshot if that is small, else the file itself. */
#pragma once

#include <sys/stat.h>

#include "elf/worker.h"

struct content {
	int fd; /* -1 for none */
	struct object_info info;
	size_t memory;	  /* that a snapshot takes */
	bool is_original; /* so it may change, and keeps its file system busy */
	struct stat stamp;
};

#define NO_CONTENT ((struct content){ .fd = -1 })

enum {
	CONTENT_COPY = 1 << 0,
	CONTENT_CRC = 1 << 1,
};

/* `fd` stays the caller's. A file that is no ELF gives only `info`. */
int content_load(struct content *content, struct worker *worker, int fd, unsigned int flags,
		 struct error *err);
void content_release(struct content *content);

/* Whether an original still is what was inspected. */
bool content_is_intact(struct content *content);
