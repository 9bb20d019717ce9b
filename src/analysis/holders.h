/*
 * Who kept a lock while others waited for it.
 *
 * In a convoy most waiters are woken by the waiter before them, which had the lock only for a
 * moment. So for moments picked across all the waits, this goes from a waiter to its waker, and
 * on for as long as that thread was itself waiting for a lock then. The last one was the holder.
 */
#pragma once

#include "analysis/activity.h"

struct holder {
	const struct profile_other *task; /* the thread that held it most; NULL if none is known */
	const struct thread *thread;	  /* the same, if it is in the profile */
	size_t thread_count;		  /* 1 unless several share the blame */
	struct trace trace;
	enum state state; /* STATES if all that is known is where it released the lock */
};

struct holder holder_find(struct activity *activity, const doing_vec *waits);
