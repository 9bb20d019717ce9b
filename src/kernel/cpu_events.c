#include "kernel/cpu_events.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

static int open_one(struct cpu_events *events, int cpu, int timer, struct error *err)
{
	uint64_t pace = events->event->measure == MEASURE_TIMER ? events->timers.periods[timer]
								: events->frequency;
	int slot = cpu * TIMERS_PER_CPU + timer;
	scoped_fd fd = -1;

	while (events->fds.count <= (size_t)slot)
		vec_push(&events->fds, -1);
	fd_close(&events->fds.items[slot]);
	if (event_open(events->event, pace, cpu, &fd, err))
		return -1;
	if (fd < 0)
		return 0;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program) ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return error_errno(err, "attach the sampler to a perf event");
	if (events->holder < 0)
		events->fds.items[slot] = take_fd(&fd);
	else if (bpf_map_update_elem(events->holder, &slot, &fd, BPF_ANY))
		return error_errno(err, "put a perf event in the recorder's map");
	return 0;
}

int cpu_events_open(struct cpu_events *events, int cpu, struct error *err)
{
	int count = events->event->measure == MEASURE_TIMER ? TIMERS_PER_CPU : 1;

	for (int timer = 0; timer < count; timer++)
		if (open_one(events, cpu, timer, err))
			return -1;
	return 0;
}

void cpu_events_close(struct cpu_events *events)
{
	/* A helper that is being started has copies of the descriptors for a moment. */
	vec_for_each(fd, &events->fds)
		if (*fd >= 0)
			ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
	fd_vec_close(&events->fds);
}
