/*
 * How work waits without blocking the event loop. A look-up that has no answer yet starts a job,
 * puts the caller's waiter on a queue and returns LOOKUP_PENDING. When the job ends, the waiter
 * moves to its owner's list of ready work, and the owner repeats the look-up. No code runs at the
 * moment of waking, so nothing is ever re-entered.
 */
#pragma once

#include "base/list.h"

enum lookup {
	LOOKUP_FOUND,
	LOOKUP_PENDING,
	LOOKUP_FAILED,
};

struct waiter {
	struct list node;
	struct list *ready;
};

/* A caller that asks again by itself passes NULL. */
static inline enum lookup waiter_wait(struct waiter *waiter, struct list *queue)
{
	if (waiter)
		list_append(queue, &waiter->node);
	return LOOKUP_PENDING;
}

/* Also call it before freeing what holds the queue. */
static inline void waiters_wake(struct list *queue)
{
	for (struct waiter *waiter; (waiter = list_first(queue, struct waiter, node));)
		list_append(waiter->ready, &waiter->node);
}
