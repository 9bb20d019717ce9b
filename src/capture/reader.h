/*
 * Empties the kernel's rings and maps, and hands each record to the part that it is for. Nothing
 * here waits, and nothing here frees what others borrow.
 */
#pragma once

#include "capture/memory_watch.h"

/* Set the first three, and zero the rest. */
struct reader {
	struct parts *parts;
	struct aggregate *aggregate;
	const struct capture_options *options;
	struct memory_watch memory;
	count_vec counts;
	counters_vec counters;
	struct map counters_seen;  /* of the current interval, by context */
	uint32_t first_generation; /* deferred samples from before were a dead daemon's */
	uint64_t previous_drain, last_drain, next_drain;
	uint64_t next_watch, watch_until; /* for waits that grow old with no stack */
	uint64_t epoch_start;
	size_t epoch_marks;
	uint64_t taken;		/* of the event, if there are waits beside it */
	uint64_t taken_in_vain; /* before the kernel learnt that their container is rejected */
	bool saw_foreign_pid, saw_hotplug;
};

void reader_deinit(struct reader *reader);

/* The sampler's record_handler. */
void reader_take_record(void *reader, const void *record, size_t size);

struct deferred_observer reader_observer(struct reader *reader);

/* Call it once, as sampling starts. */
void reader_begin_watch(struct reader *reader);

/* Reads the rings, and looks for waits that need a stack. */
void reader_poll(struct reader *reader);

/* Ends the generation now and takes its counts. A recorder's interval ends only if asked. */
void reader_drain(struct reader *reader, bool end_interval);

/* Adds what is new in the sample counters of the current interval, or of the one that has ended. */
void reader_read_counters(struct reader *reader, bool ended, uint32_t generation);
