/* A sched_ext scheduler that decides nothing, so the kernel runs all tasks from one global queue.
 */
#define SEC(name) __attribute__((section(name), used))

struct sched_ext_ops {
	void (*running)(void *task);
	char name[128];
};

/* libbpf 1.1 crashes on a scheduler with no program. */
SEC("struct_ops/on_running") void on_running(void *task)
{
}

SEC(".struct_ops") struct sched_ext_ops scheduler = { on_running, "plain" };
SEC("license") char LICENSE[] = "Dual MIT/GPL";
