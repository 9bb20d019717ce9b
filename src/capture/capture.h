/* Live sampling, as a source of profiles. */
#pragma once

#include "container/hierarchy.h"
#include "kernel/sampler.h"
#include "profile/selector.h"
#include "profile/source.h"
#include "runtimes/jit.h"

/* What it points to must outlive the capture. */
struct capture_options {
	const struct hierarchies *hierarchies;
	const struct selector *selector;
	const string_vec *debug_directories;
	struct tuning tuning;
	const struct event *event;
	unsigned int frequency;
	struct pinning pinning;
	uint64_t min_wait; /* in microseconds */
	bool threads, pids, lines, times, wakers;
	bool memory;	 /* pages are sampled, beside the event or alone */
	pid_t kept_pid;	 /* what this process holds as it exits still counts; or 0 */
	bool is_service; /* it runs for a long time */
	enum attaching attaching;
	bool for_table; /* profiles list idle containers too, and have CPU limits and run queues */
	bool list_all;
};

static inline bool capture_watches_memory(const struct capture_options *options)
{
	return options->for_table || options->memory;
}

struct capture;

/* Returns once sampling runs. */
struct capture *capture_start(const struct capture_options *options, struct error *err);
void capture_destroy(struct capture *capture);

static inline void cleanup_capture(struct capture **capture)
{
	capture_destroy(*capture);
}

#define scoped_capture scoped(cleanup_capture) struct capture *

/* Sampling goes on between calls, but is looked after only during them. */
struct profile_source capture_source(struct capture *capture);

/* Stops sampling, and returns the last profile once every name that is on its way has come. */
struct profile *capture_finish(struct capture *capture);

/* For a recorder, each profile taken is an interval. This is the number of the current one. */
uint64_t capture_interval(const struct capture *capture);

/* Once the last profile is stored. Until then the kernel keeps its totals, in case we die. */
void capture_commit(struct capture *capture);

/* Right after adopting pins: the totals, and no samples, of an interval that was not committed. */
struct profile *capture_take_orphans(struct capture *capture);

/* For progress: it lags by a drain. */
uint64_t capture_samples_taken(const struct capture *capture);
