/* What can be sampled, under perf's names. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"
#include "bpf/abi/counts.h"

struct event {
	const char *name;
	enum measure measure;
	uint32_t type; /* these two as in a perf_event_attr */
	uint64_t config;
	bool with_waits;
};

extern const struct event event_cpu_clock, event_off_cpu, event_wall;
extern const struct event event_memory; /* for when nothing but memory is sampled */

/* The events that -e takes, by index; NULL past the last. */
const struct event *event_at(size_t index);
const struct event *event_find(const char *name, struct error *err);

/*
 * A disabled perf event. `pace` is a timer's period, or a hardware counter's frequency. `*fd` is -1
 * if the CPU is offline.
 */
int event_open(const struct event *event, uint64_t pace, int cpu, int *fd, struct error *err);

/* Returns on how many CPUs it can be opened, or -1. */
int event_try(const struct event *event, struct error *err);
