/* What the kernel's frames say where a page is allocated. */
#pragma once

#include "profile/profile.h"

/* For a page that is not the kernel's own. */
enum memory_kind allocator_kind_of(const struct profile_stack *stack);

/*
 * The stack without the tracepoint's and the allocator's frames. The kernel's other frames stay
 * only where they say more than the kind does: for its own memory, and where there are no user
 * frames.
 */
const struct profile_stack *
allocator_trim(struct profile *profile, const struct profile_stack *stack, enum memory_kind kind);
