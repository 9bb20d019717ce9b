/* Opens the file behind a mapping, and proves that it is that file. */
#pragma once

#include "container/task_contexts.h"
#include "kernel/sampler.h"
#include "process/address_spaces.h"

/* A process's root and program, in case it is gone by the time that its files are needed. */
struct hold {
	uint64_t place;
	uint64_t expiry, last_needed;
	pid_t pid;
	int root, program;
};

struct finder {
	struct sampler *sampler;
	const struct residents *residents;
	VEC(struct hold) holds; /* oldest first */
};

void finder_deinit(struct finder *finder);
void finder_hold(struct finder *finder, uint64_t place, pid_t pid);

/* A sample of this process has begun to wait: its place's holds must last until it is done. */
void finder_need(struct finder *finder, uint64_t place, pid_t pid);

/* Lets go of old holds that no sample since `done_until` needs. Each keeps a file system alive. */
void finder_expire(struct finder *finder, uint64_t done_until);

/* All that is known of a mapped file. Any of its marks is proof. */
struct file_query {
	struct moment moment;
	const struct resident *resident;
	struct mapping mapping; /* its `file` is the kernel's id, or 0 */
	const void *first_page; /* as it was in the process's memory; or NULL */
};

/* A readable descriptor and its probe, or -1. */
int finder_open(struct finder *finder, const struct file_query *query, struct file_probe *probe);

/* The container's root directory, or -1. The second tries only the process and the holds. */
int finder_open_root(struct finder *finder, const struct file_query *query);
int finder_open_held_root(struct finder *finder, uint64_t place, pid_t pid);
