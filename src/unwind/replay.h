/* Runs the kernel's own unwinders on a deferred sample. Only deferred.c uses this. */
#pragma once

#include "unwind/backlog.h"
#include "unwind/deferred.h"

enum replay_state {
	REPLAY_DONE,	   /* the walk's status says how it ended */
	REPLAY_WAITING,	   /* its waiter is queued */
	REPLAY_WANTS_PAGE, /* of the thread's memory: sample->wanted_page */
	REPLAY_WANTS_LIST, /* a runtime's frames from there: sample->wanted_list */
};

/* With `is_last_try`, whatever would be waited for counts as unreadable. */
enum replay_state replay_sample(const struct deferred_options *options,
				struct deferred_sample *sample, bool is_last_try);
