/* What the kernel's frames say where a thread leaves the CPU, and where it is woken. */
#pragma once

#include "profile/profile.h"

enum stack_kind {
	STACK_OF_EVENT,
	STACK_OF_WAIT,
	STACK_OF_WAKER,
};

/* Removes the frames of the tracepoint and the scheduler. Returns how many are left. */
size_t scheduler_drop_frames(enum stack_kind kind, const struct profile_location **locations,
			     size_t depth);

/* An interrupt runs on top of whichever task it finds, and that task has no part in it. */
enum other_kind scheduler_kind_of_waker(const struct profile_stack *stack);
