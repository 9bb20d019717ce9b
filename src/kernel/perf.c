#include "kernel/perf.h"

#include <bpf/libbpf.h>
#include <sys/syscall.h>

#include "kernel/denial.h"

int perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	attr->size = sizeof(*attr);
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_cpu_count(void)
{
	return MAX(libbpf_num_possible_cpus(), 1);
}

int perf_open_on(struct perf_event_attr *attr, int cpu, const char *what, int *fd,
		 struct error *err)
{
	*fd = perf_open(attr, -1, cpu);
	if (*fd >= 0 || errno == ENODEV)
		return 0;
	error_format(err, errno, "open a perf event for %s on CPU %d", what, cpu);
	denial_explain_perf(err);
	return -1;
}
