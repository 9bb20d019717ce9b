/* perf events, one for each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"

int perf_open(struct perf_event_attr *attr, int pid, int cpu);

/* Appends a descriptor for each CPU that is online. `what` is for the error. */
int perf_open_all(struct perf_event_attr *attr, const char *what, fd_vec *fds, struct error *err);
