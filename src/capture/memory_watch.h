/* Follows containers' memory: their cgroups' readings, their sampled pages, and their OOM kills. */
#pragma once

#include "capture/aggregate.h"
#include "capture/snapshot.h"
#include "container/memory_accounts.h"

/* A kill that waits for the page events before it. */
struct pending_kill {
	uint64_t time; /* the kernel's */
	struct context *context;
	struct profile_reading reading;
	char *limit_cgroup;
	char victim[COMM_SIZE + 1];
	bool is_of_own_cgroup;
};

/* Zeroed is ready for memory_watch_deinit(). */
struct memory_watch {
	struct aggregate *aggregate;
	struct memory_accounts accounts;
	page_event_vec events;
	uint64_t events_time; /* the kernel's: all that happened before it has been read */
	VEC(struct pending_kill) kills;
	VEC(struct snapshot) snapshots;
	uint64_t next_reading;
	bool is_closing; /* what happens now belongs to the next profile */
};

/* Takes the first readings. Call it once the first profile has begun. */
void memory_watch_start(struct memory_watch *watch, struct aggregate *aggregate);
void memory_watch_deinit(struct memory_watch *watch);

void memory_watch_note_kill(struct memory_watch *watch, struct context *context,
			    const struct kill_record *record);

/* Call these two before and after the sampler's ring is read. */
void memory_watch_read(struct memory_watch *watch);
void memory_watch_apply(struct memory_watch *watch);

/* At the drain of a generation, at our own `time`. */
void memory_watch_drain(struct memory_watch *watch, uint32_t generation, uint64_t time,
			bool ends_profile);

/* Once the names have come, just before the profile ends. */
void memory_watch_publish(struct memory_watch *watch);
