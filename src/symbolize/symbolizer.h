/*
 * Turns raw stacks into a profile's. It never blocks: a stack whose names are not at hand starts
 * the jobs that will get them, and the caller asks again.
 */
#pragma once

#include "kernel/symbols.h"
#include "symbolize/codes.h"
#include "symbolize/jits.h"
#include "symbolize/native.h"
#include "symbolize/scheduler.h"
#include "unwind/stacks.h"

struct symbolizer_options {
	struct native_sources native;
	struct codes *codes;
	struct jits *jits;
	struct kernel_symbols *kernel;
};

struct symbolizer;

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Stacks go into this profile from now on. */
void symbolizer_begin_profile(struct symbolizer *symbolizer, struct profile *profile);

/* Where and when a stack was counted. The same stack may have other names in another container. */
struct stack_use {
	struct process_ref process;
	uint64_t time;
	uint32_t epoch; /* the current one */
	enum patience patience;
	enum stack_kind kind;
};

/* NULL if names are worth waiting for. Either way, what names the stack is kept from eviction. */
const struct profile_stack *symbolizer_stack(struct symbolizer *symbolizer, struct raw_stack *stack,
					     const struct stack_use *use);

/* Starts the search for a file's debug files, while its container is still there. */
void symbolizer_prefetch(struct symbolizer *symbolizer, const struct file *file,
			 const struct process_ref *process);
