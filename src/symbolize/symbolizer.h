/* From raw stacks to a profile's named ones. */
#pragma once

#include "symbolize/codes.h"
#include "symbolize/jits.h"
#include "kernel/symbols.h"
#include "unwind/stacks.h"
#include "profile/profile.h"

struct naming {
	struct library *library;
	struct codes *codes;
	struct jits *jits;
	bool is_off_cpu;
	struct kernel_symbols kernel;
	struct map locations; /* in the profile being built, by the hash of a frame */
	struct map wanted;    /* offsets to ask the worker about, by binary */
};

void naming_deinit(struct naming *naming);

/* Call when a new profile begins. */
void naming_reset(struct naming *naming, struct map *stacks);

/* Where and when a stack was counted. */
struct naming_use {
	uint64_t place;
	pid_t pid;
	uint64_t time;
	uint32_t epoch;	  /* the current one */
	bool last_chance; /* files that are gone must make do with a debug file */
};

/* Keeps what names the stack from being swept, and returns whether any is worth waiting for. */
bool naming_touch(struct naming *naming, const struct raw_stack *stack,
		  const struct naming_use *use);

/*
 * Stacks are named in three steps, so that the worker is asked about each binary once. Files may
 * change while it is waited for: repeat the first two until there was nothing to ask.
 */
void naming_want(struct naming *naming, const struct raw_stack *stack);
bool naming_ask(struct naming *naming);
const struct profile_stack *naming_stack(struct naming *naming, struct profile *profile,
					 struct raw_stack *stack);
