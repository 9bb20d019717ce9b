/*
 * Deferred unwinding. When BPF meets a file that has no unwind table yet, it sends the walk's state
 * and a copy of the stack. The walk goes on here with the same code. Whenever it needs a file, a
 * table or a mapping that is not at hand, the sample waits in a queue for that one thing, and other
 * samples go past it.
 */
#pragma once

#include "bpf/abi/records.h"
#include "process/address_spaces.h"
#include "unwind/code_sites.h"
#include "unwind/tables.h"

/* They must not call back. */
struct deferred_observer {
	/*
	 * A sample is done. With `stack`, its frames follow in `frames`. Without, it was dropped
	 * for want of room, which never happens to a wait.
	 */
	void (*sample_done)(void *data, const struct deferred_record *record,
			    const struct stack_record *stack, const struct frame *frames);
	/* These say what BPF would have, had it done the walk. The process may soon be gone. */
	void (*file_met)(void *data, struct file *file, const struct process_ref *process);
	void (*code_met)(void *data, const struct code_record *code);
	void (*jit_met)(void *data, const struct jit_record *jit);
	void *data;
};

struct deferred_options {
	struct sandbox *sandbox;
	struct sampler *sampler;
	struct address_spaces *spaces;
	struct roots *roots;
	struct binary_cache *cache;
	struct unwind_tables *tables;
	struct code_sites *sites;
	struct deferred_observer observer;
};

struct deferred;

struct deferred *deferred_create(const struct deferred_options *options);
void deferred_destroy(struct deferred *deferred);

/* These only queue. A sample's pages come first, and its frames follow its record. */
void deferred_add_page(struct deferred *deferred, const struct page_record *page);
void deferred_add(struct deferred *deferred, const struct deferred_record *record,
		  const struct process_ref *process);

/* Goes on with the samples that can, until the deadline. Returns whether some still can. */
bool deferred_run(struct deferred *deferred, uint64_t deadline);

/* Ends each sample that arrived before `time`, with the frames that it has. */
void deferred_give_up(struct deferred *deferred, uint64_t time);

/* When the oldest sample arrived, by our clock; UINT64_MAX if there is none. */
uint64_t deferred_oldest(const struct deferred *deferred);

/* How many there have been. */
uint64_t deferred_count(const struct deferred *deferred);
