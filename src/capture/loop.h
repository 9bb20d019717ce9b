/*
 * The event loop. It never blocks on a container and is never re-entered. Each turn reads the
 * kernel's rings, completes and starts helpers' jobs, moves deferred samples on, and symbolizes
 * the counts that can be. Whatever needs a job stays queued until a later turn.
 */
#pragma once

#include "capture/reader.h"

struct loop {
	struct parts parts;
	struct aggregate aggregate;
	struct reader reader;
	bool has_ready_samples;
	bool entries_wait;
	bool has_news; /* for them, since they were last tried */
	uint64_t next_publish;
	uint32_t swept_epoch;
};

/* Turns until one of `fds` is ready or the deadline passes. Returns whether one is. */
bool loop_run(struct loop *loop, struct pollfd *fds, size_t count, uint64_t deadline);

/*
 * After a drain: turns until all that was counted up to it is in the profile. What is slow gets
 * only a little time, and then the file's own symbols or no names. If the run `is_ending`, all
 * that is still making progress is waited for.
 */
void loop_settle(struct loop *loop, bool is_ending);
