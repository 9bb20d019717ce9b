#include "kernel/event.h"

#include "base/near.h"
#include "kernel/perf.h"
#include "profile/profile.h"

#define SOFTWARE(name, id)                                                                         \
	{                                                                                          \
		name, MEASURE_EVENTS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, false                \
	}
#define HARDWARE(name, id)                                                                         \
	{                                                                                          \
		name, MEASURE_COUNTER, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, false               \
	}
#define CACHE_MISSES(name, cache, op)                                                              \
	{                                                                                          \
		name, MEASURE_COUNTER, PERF_TYPE_HW_CACHE,                                         \
			PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##op << 8 |           \
				PERF_COUNT_HW_CACHE_RESULT_MISS << 16,                             \
			false                                                                      \
	}

const struct event event_cpu_clock = { EVENT_CPU, MEASURE_TIMER, PERF_TYPE_SOFTWARE,
				       PERF_COUNT_SW_CPU_CLOCK, false };
const struct event event_wall = { EVENT_WALL, MEASURE_TIMER, PERF_TYPE_SOFTWARE,
				  PERF_COUNT_SW_CPU_CLOCK, true };
const struct event event_off_cpu = { EVENT_OFF_CPU, MEASURE_NONE, 0, 0, true };

const struct event event_memory = { EVENT_MEMORY, MEASURE_NONE, 0, 0, false };

static const struct event others[] = {
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	CACHE_MISSES("L1-dcache-load-misses", L1D, READ),
	CACHE_MISSES("L1-icache-load-misses", L1I, READ),
	CACHE_MISSES("LLC-load-misses", LL, READ),
	CACHE_MISSES("LLC-store-misses", LL, WRITE),
	CACHE_MISSES("dTLB-load-misses", DTLB, READ),
	CACHE_MISSES("dTLB-store-misses", DTLB, WRITE),
	CACHE_MISSES("iTLB-load-misses", ITLB, READ),
};

/* A task's clock, on every CPU, is that CPU's. */
static const char *const aliases[][2] = {
	{ "task-clock", "cpu-clock" }, { "faults", "page-faults" },
	{ "cs", "context-switches" },  { "migrations", "cpu-migrations" },
	{ "cpu-cycles", "cycles" },    { "branch-instructions", "branches" },
};

const struct event *event_at(size_t index)
{
	return !index ? &event_cpu_clock : index <= ARRAY_SIZE(others) ? &others[index - 1] : NULL;
}

const struct event *event_find(const char *name, struct error *err)
{
	scoped_near near = { .wanted = name };
	const struct event *event;

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (!strcmp(aliases[i][0], name))
			name = aliases[i][1];
	for (size_t i = 0; (event = event_at(i)); i++) {
		if (!strcmp(event->name, name))
			return event;
		near_offer(&near, event->name);
	}
	error_format(err, 0, "there is no such event");
	near_hint(&near, err);
	error_hint(err, "`ctrprof doctor` lists this machine's events");
	return NULL;
}

/*
 * The kernel's own pacing of software events overshoots after a burst and then misses the next, so
 * the sampler sees each one and paces itself.
 */
int event_open(const struct event *event, uint64_t pace, int cpu, int *fd, struct error *err)
{
	struct perf_event_attr attr = {
		.type = event->type,
		.config = event->config,
		.freq = event->measure == MEASURE_COUNTER,
		.sample_period = event->measure == MEASURE_EVENTS ? 1 : pace,
		.disabled = 1,
	};

	if (!perf_open_on(&attr, cpu, event->name, fd, err))
		return 0;
	if (!attr.freq || (err->code != ENOENT && err->code != EOPNOTSUPP && err->code != EINVAL))
		return -1;
	error_format(err, 0, "this machine has no hardware counter that can sample %s",
		     event->name);
	error_hint(
		err,
		"most virtual machines have none: leave out -e, or see `ctrprof doctor` for the events that it has");
	return -1;
}

int event_try(const struct event *event, struct error *err)
{
	int online = 0;

	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		scoped_fd fd = -1;

		if (event_open(event, 1, cpu, &fd, err))
			return -1;
		online += fd >= 0;
	}
	return online;
}
