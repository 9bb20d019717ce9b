/*
 * The job in which a parser takes a runtime's turn for a deferred sample, from the stack's copy and
 * the process's memory. Only deferred.c uses this.
 */
#pragma once

#include "unwind/backlog.h"
#include "unwind/deferred.h"

/* It needs sample->wanted_runtime and sample->memory. */
void runtime_turn_prepare(const struct deferred_options *options,
			  const struct deferred_sample *sample, struct message *request);

/* In a parser. */
void runtime_turn_run(struct job_call *call);

/* Moves the sample's walk on. Without this or the next, a turn on the stack ends the walk. */
void runtime_turn_take(const struct deferred_options *options, struct deferred_sample *sample,
		       struct cursor *answer);

/* The walk is again as it was before the turn. */
void runtime_turn_cancel(struct deferred_sample *sample);
