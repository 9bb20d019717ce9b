#include "kernel/cpu_events.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

int cpu_events_open(struct cpu_events *events, int cpu, struct error *err)
{
	scoped_fd fd = -1;

	while (events->fds.count <= (size_t)cpu)
		vec_push(&events->fds, -1);
	fd_close(&events->fds.items[cpu]);
	if (event_open(events->event, events->frequency, cpu, &fd, err))
		return -1;
	if (fd < 0)
		return 0;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program) ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return error_errno(err, "attach the sampler to a perf event");
	if (events->holder < 0)
		events->fds.items[cpu] = take_fd(&fd);
	else if (bpf_map_update_elem(events->holder, &cpu, &fd, BPF_ANY))
		return error_errno(err, "put a perf event in the recorder's map");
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
