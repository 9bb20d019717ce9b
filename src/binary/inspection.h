/* Has a parser inspect an opened file and copy what is needed. Only the binary cache uses this. */
#pragma once

#include "binary/cache.h"

struct inspection {
	const struct binary_cache_options *options;
	struct binary_cache *cache;
	struct file *file;
	struct opened opened;
	struct process_ref process; /* that it was opened for */
	bool is_mapped;
	uint64_t supplier;	/* which becomes the file's, once it is read */
	struct build_id wanted; /* for PROOF_BUILD_ID */
	int snapshot;
	struct job job;
	struct list waiters;
	/* `binary` is the callee's. It is NULL if the file is no ELF, or with a failure. */
	void (*end)(struct inspection *inspection, struct binary *binary,
		    const struct job_outcome *outcome);
};

/* Set all but `snapshot`, `job` and `waiters` first. */
void inspection_start(struct inspection *inspection, enum job_priority priority);

/* Wakes its waiters. */
void inspection_destroy(struct inspection *inspection);
