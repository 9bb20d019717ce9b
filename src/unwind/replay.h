/* Runs the kernel's own unwinders on a deferred sample. Only this folder uses this. */
#pragma once

#include "unwind/backlog.h"
#include "unwind/deferred.h"

enum replay_state {
	REPLAY_DONE,	      /* the walk's status says how it ended */
	REPLAY_WAITING,	      /* its waiter is queued */
	REPLAY_WANTS_PAGE,    /* of the thread's memory: sample->wanted_page */
	REPLAY_WANTS_RUNTIME, /* its turn: sample->wanted_runtime */
};

/* With `is_last_try`, whatever would be waited for counts as unreadable. */
enum replay_state replay_sample(const struct deferred_options *options,
				struct deferred_sample *sample, bool is_last_try);

/* Why a page of the stack that a step needed is not at hand. */
enum walk_status replay_why_unreadable(const struct deferred_sample *sample);
