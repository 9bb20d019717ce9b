/*
 * The pool of unwind rows that the kernel searches. A binary's table is loaded a chunk at a time,
 * when a sample needs it. The pool is written round and round, so the oldest chunk is evicted
 * first; one that is still hot comes back at its next first sight.
 */
#pragma once

#include "binary/binary.h"
#include "kernel/sampler.h"

struct tables {
	struct sampler *sampler;
	struct worker *worker;
	size_t size, next;		  /* in words */
	VEC(struct table_chunk *) chunks; /* oldest first */
	uint64_t loads, evictions;
};

void tables_deinit(struct tables *tables);

/* The rule at an offset. Loads its chunk if need be, and gives that to the kernel. */
int tables_find_rule(struct tables *tables, struct file *file, uint64_t offset, struct rule *rule,
		     struct error *err);

/* Tells the kernel not to ask about this part of a file again. */
void tables_link_without_rows(struct tables *tables, struct file *file, uint64_t offset,
			      enum chunk_kind kind);

/* If the file holds an interpreter, has the kernel walk its frames. */
void tables_link_interpreter(struct tables *tables, struct file *file,
			     const struct interpreter *interpreter);

/* The kernel's next sample in the file will be a first sight. */
void tables_unlink(struct tables *tables, struct file *file);

/* For a binary whose files are all unlinked. */
void tables_drop(struct tables *tables, struct binary *binary);

/* Mapped rows count as resident memory, so they are mapped only while first sights come. */
void tables_unmap(struct tables *tables);
