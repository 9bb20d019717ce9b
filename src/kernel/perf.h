/* perf events, one for each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"

int perf_open(struct perf_event_attr *attr, int pid, int cpu);

/* With those that are offline. */
int perf_cpu_count(void);

/* For all tasks on one CPU. `*fd` is -1 if that is offline. `what` is for the error. */
int perf_open_on(struct perf_event_attr *attr, int cpu, const char *what, int *fd,
		 struct error *err);
