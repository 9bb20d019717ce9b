/* Opens the file behind a mapping, and proves that it is that file. */
#pragma once

#include "capture/residents.h"
#include "capture/sampler.h"
#include "capture/spaces.h"

/* A process's root and program, in case it is gone by the time that its files are needed. */
struct hold {
	uint64_t place;
	uint64_t expiry;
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

/* Lets go of the holds that were old at `time`. Each keeps a container's file system alive. */
void finder_expire(struct finder *finder, uint64_t time);
bool finder_is_holding(const struct finder *finder, uint64_t place, pid_t pid);

/* All that is known of a mapped file. Any of its marks is proof. */
struct file_query {
	struct moment moment;
	const struct resident *resident;
	struct mapping mapping; /* its `file` is the kernel's id, or 0 */
	const void *first_page; /* as it was in the process's memory; or NULL */
};

/* A readable descriptor and its probe, or -1. */
int finder_open(struct finder *finder, const struct file_query *query, struct file_probe *probe);

/* The container's root directory, or -1. */
int finder_open_root(struct finder *finder, const struct file_query *query);
