#include "kernel/perf.h"

#include <bpf/libbpf.h>
#include <sys/syscall.h>

#include "kernel/privilege.h"

int perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	attr->size = sizeof(*attr);
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_open_all(struct perf_event_attr *attr, const char *what, fd_vec *fds, struct error *err)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = perf_open(attr, -1, cpu);

		if (fd >= 0) {
			vec_push(fds, fd);
		} else if (errno != ENODEV) { /* offline */
			error_format(err, errno, "open a perf event for %s on CPU %d", what, cpu);
			privilege_explain_perf(err);
			return -1;
		}
	}
	return fds->count ? 0 : error_set(err, "found no CPU in /sys/devices/system/cpu/possible");
}
