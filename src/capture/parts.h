/* The subsystems that a capture is made of, and how they are joined. Only this folder uses it. */
#pragma once

#include "capture/capture.h"
#include "container/throttling.h"
#include "process/commands.h"
#include "process/sideband.h"
#include "symbolize/symbolizer.h"
#include "unwind/deferred.h"

/* Each may use those before it. */
struct parts {
	struct sandbox *sandbox;
	struct sampler *sampler;
	struct sideband *sideband;
	struct kernel_symbols kernel_symbols;
	struct address_spaces *spaces;
	struct commands commands;
	struct task_contexts *contexts;
	struct roots *roots;
	struct native_sources native;
	struct unwind_tables *tables;
	struct code_sites *sites;
	struct deferred *deferred;
	struct map stacks;
	struct map others; /* each struct other_record, by its id */
	struct codes *codes;
	struct jits *jits;
	struct symbolizer *symbolizer;
};

/* `parts` starts zeroed. Nothing is attached yet, and there is no sideband. */
int parts_init(struct parts *parts, const struct capture_options *options,
	       const struct sampler_options *sampling, struct deferred_observer observer,
	       struct error *err);
void parts_deinit(struct parts *parts);

/* Forgets the stacks and other sides that were last needed before an epoch. */
void parts_sweep_epoch(struct parts *parts, uint32_t epoch);

/* Frees what is out of use. All that was counted before `time` is symbolized, or still asks. */
void parts_sweep(struct parts *parts, struct profile *profile, uint64_t time);
