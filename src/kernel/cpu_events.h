/*
 * The perf events that run the sampler on each CPU that is online: two timers, or one of any other.
 *
 * The program is attached by ioctl(), because BPF links for perf events need 5.15. A recorder's
 * events are kept open by a pinned map instead, so they outlive its daemon on every kernel.
 */
#pragma once

#include "kernel/event.h"
#include "kernel/timers.h"

/* Set all but `fds`. The program and the map are borrowed. */
struct cpu_events {
	const struct event *event;
	unsigned int frequency;
	struct timers timers; /* for that frequency */
	int program;
	int holder; /* the map that keeps them open; or -1, and `fds` does */
	fd_vec fds; /* as in that map, each CPU has TIMERS_PER_CPU slots */
};

/* Opens and starts a CPU's events, in place of any earlier ones. An offline CPU gets none. */
int cpu_events_open(struct cpu_events *events, int cpu, struct error *err);

/* Ends all that no map holds. */
void cpu_events_close(struct cpu_events *events);
