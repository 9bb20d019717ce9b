/*
 * ctrprof is root, and containers' files are untrusted. They are parsed in a worker process, which
 * is handed descriptors and whose answers are checked. A worker is started when it is first needed,
 * and again after it dies.
 */
#pragma once

#include "base/error.h"
#include "elf/names.h"

/* Waits until `fd` is ready for `events` or the deadline passes, doing other work meanwhile. */
struct waiter {
	bool (*wait)(void *context, int fd, short events, uint64_t deadline);
	void *context;
};

struct worker {
	const char *name; /* as ps shows it */
	uint64_t time_limit;
	struct waiter waiter; /* zeroed, it only waits */
	pid_t pid;	      /* 0 while there is no process */
	int socket;
	struct buffer answer;
};

/* A binary as the worker needs it. */
struct worker_object {
	uint64_t id; /* the worker keeps its parse under this */
	int fds[OBJECT_FILES];
	struct go_location go;
};

void worker_deinit(struct worker *worker);

/* Starts the process ahead of need, so that the first request does not wait for it. */
int worker_start(struct worker *worker, struct error *err);

/*
 * A failure means that this file crashed the worker twice, hung it, or drew a malformed answer.
 * Answers are borrowed until the next call.
 */
int worker_inspect(struct worker *worker, int fd, int snapshot, bool with_crc,
		   struct object_info *info, struct error *err);
int worker_detect(struct worker *worker, int fd, struct object_info *info, struct error *err);
int worker_rows(struct worker *worker, const struct worker_object *object, uint64_t chunk,
		struct cursor *packed, struct error *err);
/* At most MAX_NAMES_IN_BATCH offsets. `answers` holds one for each, sound, for names_read(). */
int worker_names(struct worker *worker, const struct worker_object *object, uint64_t code_offset,
		 const uint64_t *offsets, size_t count, struct cursor *answers, struct error *err);

/* Makes the worker close the object's files. Not while a call to this worker is waiting. */
void worker_forget(struct worker *worker, uint64_t id);

/* What main() runs if its first argument is WORKER_ARGUMENT. */
int worker_main(const char *name);
