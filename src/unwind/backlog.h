/*
 * Deferred samples, from the ring buffer until they are unwound. They hold copies of users' stacks,
 * and so their secrets: nothing here is ever written to a file or a log.
 */
#pragma once

#include "base/waiter.h"
#include "bpf/abi/records.h"
#include "container/roots.h"

/* Past the first, samples lose their copies. Past the second, they are dropped. */
#define MAX_BACKLOG_PAGES (32 * MIB)
#define MAX_BACKLOG_SAMPLES (24 * MIB)

struct stack_page {
	uint64_t address;
	uint8_t bytes[COPIED_PAGE_SIZE];
};

typedef VEC(struct stack_page *) stack_page_vec;

struct deferred_sample {
	struct deferred_record record; /* its walk goes on from where BPF left it */
	VEC(struct frame) frames;
	stack_page_vec pages;
	bool has_copy, lost_pages;
	uint64_t code_address; /* of record.code */
	struct vma witness;    /* the mapping that BPF stopped in */
	struct process_ref process;
	uint64_t arrival;
	struct waiter waiter;

	/* For helpers that read its process: */
	struct deferred *deferred;
	bool is_readable; /* the thread is still off the CPU, so its stack is as it was */
	struct job job;
	uint64_t wanted_page;
	u64_vec asked_pages;
	uint32_t wanted_runtime; /* an index in the walk's runtimes */
	bool is_forbidden;	 /* ctrprof may not read the process */
	int memory;

	/* The backlog's own: */
	struct backlog_share *share;
	struct list in_backlog, in_share, in_share_pages;
	size_t size;
};

/* Zeroed is empty. */
struct backlog {
	struct map arriving; /* the pages of each CPU's next sample */
	struct map shares;   /* by owner */
	struct list samples; /* oldest first */
	size_t page_memory, sample_memory;
};

/* Remove each sample first. */
void backlog_deinit(struct backlog *backlog);

/* A sample's pages come before it, from the same CPU. */
void backlog_add_arriving(struct backlog *backlog, const struct page_record *page);

/* The record's frames follow it. */
struct deferred_sample *backlog_add(struct backlog *backlog, const struct deferred_record *record,
				    const struct process_ref *process);
void backlog_add_page(struct backlog *backlog, struct deferred_sample *sample, uint64_t address,
		      const void *bytes);
void backlog_remove(struct backlog *backlog, struct deferred_sample *sample);

/*
 * Drops copies of the heaviest owner's newest samples, until they are within their limit. Returns
 * a sample that the caller must remove for the rest to be within theirs, or NULL.
 */
struct deferred_sample *backlog_shed(struct backlog *backlog);

/* The copy of the page at `address`, or NULL. */
const uint8_t *deferred_sample_page(const struct deferred_sample *sample, uint64_t address);
