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
};

extern const struct event event_cpu_clock, event_off_cpu;

/* The events that -e takes, by index; NULL past the last. */
const struct event *event_at(size_t index);
const struct event *event_find(const char *name, struct error *err);

/* Appends a disabled perf event for each CPU that is online. */
int event_open_all(const struct event *event, unsigned int frequency, fd_vec *fds,
		   struct error *err);
