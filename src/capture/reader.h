/*
 * All that must not wait: emptying the kernel's rings and maps, and taking hold of what may vanish.
 * It never calls the worker and frees nothing that others borrow, so it can run at any moment, and
 * does while the worker is waited for.
 */
#pragma once

#include "symbolize/codes.h"
#include "symbolize/jits.h"
#include "kernel/symbols.h"
#include "process/sideband.h"
#include "unwind/backlog.h"

/* Samples that are counted but not yet in a profile. */
struct entry {
	struct resident *resident;
	struct count_key key;
	uint64_t count;
	uint64_t time;
	uint32_t generation;
	enum {
		ENTRY_STACK,
		ENTRY_TAKEN,
		ENTRY_QUEUED,
		ENTRY_LOST
	} kind;
	const char *loss;
};

typedef VEC(struct entry) entry_vec;

struct intake {
	struct sampler *sampler;
	struct sideband *sideband;
	struct residents residents;
	struct spaces spaces;
	struct finder finder;
	struct kernel_symbols *kernel_symbols;
	struct sightings sightings;
	struct map stacks;
	struct codes codes;
	struct jits jits;
	entry_vec entries;
	count_vec counts;
	tally_vec tallies;
	bool has_long_intervals;   /* a recorder's, which it ends and commits itself */
	struct map tallies_seen;   /* of the current interval, by identity */
	uint32_t first_generation; /* first sights from before were the dead keeper's */
	uint64_t last_drain, next_drain;
	uint64_t epoch_start;
	size_t epoch_marks;
	uint64_t taken, taken_in_vain; /* the second before the kernel learnt of a rejection */
	bool saw_foreign_pid;
};

void intake_deinit(struct intake *intake);

/* The sampler's record_handler. */
void intake_record(void *intake, const void *record, size_t size);

/* Tells the kernel what is selected. */
int intake_select(struct intake *intake, struct error *err);

/* Reads the rings, and drains the maps if that is due. */
void intake_poll(struct intake *intake);

/* Ends the generation now, and perhaps a recorder's interval. */
void intake_drain(struct intake *intake, bool end_interval);

/* Adds what is new in the tallies of the current interval, or of the one that has ended. */
void intake_read_tallies(struct intake *intake, bool ended, uint32_t generation);
