/* floor HZ SECONDS: an empty BPF program on the profilers' timer. No profiler can cost less. */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "floor", "", code, 2, NULL);

	if (argc != 3)
		return 2;

	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = 1000000000 / strtol(argv[1], NULL, 10) };

	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		int event = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

		if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program)) {
			perror("floor");
			return 1;
		}
	}
	sleep(strtol(argv[2], NULL, 10));
	return 0;
}
