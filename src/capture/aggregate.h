/* Holds counts until their stacks are symbolized, and adds them up in the profile being built. */
#pragma once

#include "capture/ledger.h"
#include "capture/timing.h"

/* Samples that are counted but not yet in a profile. */
struct entry {
	enum entry_kind {
		ENTRY_STACK,
		ENTRY_SITE, /* a stack that the ledger needs, for the site in key.other */
		ENTRY_TAKEN,
		ENTRY_QUEUED,
		ENTRY_UNLISTED, /* of a task whose time in the run queue cannot be counted */
		ENTRY_LOST
	} kind;
	struct context *context;
	struct count_key key;
	struct count_value value;
	span_vec spans; /* owned */
	bool is_wait;
	uint64_t time;
	uint32_t generation;
	enum flaw loss;
};

struct aggregate {
	struct parts *parts;
	const struct capture_options *options;
	VEC(struct entry) entries;
	struct profile *profile;
	uint64_t profile_start;
	uint64_t runs; /* of the sampler, when that began */
	struct limits limits;
	struct ledger ledger;
	struct timing_clocks clocks;
};

void aggregate_deinit(struct aggregate *aggregate);

/* Takes the entry, and sets its time. One with no context or no count is dropped. */
void aggregate_add(struct aggregate *aggregate, struct entry entry);

/*
 * Puts into the profile the entries from before `generation` whose names are ready, or are worth no
 * more waiting. Entries lose patience as they age. Returns whether any of those still wait.
 */
bool aggregate_publish(struct aggregate *aggregate, uint32_t generation, enum patience patience);

/* Reads the CPU limits' counters, for a profile that is to end at about this time. */
void aggregate_measure_limits(struct aggregate *aggregate);

void aggregate_begin_profile(struct aggregate *aggregate, uint64_t start);

/* Returns the profile, and begins the next. */
struct profile *aggregate_end_profile(struct aggregate *aggregate, uint64_t end);
