/*
 * A return probe, which any tracing tool may set, replaces a function's return address with that of
 * a trampoline. The kernel keeps the real ones in a list of the task's, innermost first.
 */
#pragma once

#include "bpf/compat/task.h"
#include "bpf/unwind/scratch.h"

__noinline int read_return_probes(__u32 scratch, __u64 probed)
{
	struct return_instance *instance =
		BPF_CORE_READ((struct uprobe_task *)probed, return_instances);
	struct sample *s = sample_at(scratch);

	if (!s || !instance)
		return 0;

	struct mm_struct *mm = (void *)s->mm;
	struct return_probes *probes = &s->head.walk.probes;

	probes->trampoline = BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr);
#pragma nounroll
	for (int i = 0; i < MAX_RETURN_PROBES; i++) {
		probes->sps[i] = BPF_CORE_READ(instance, stack);
		probes->addresses[i] = BPF_CORE_READ(instance, orig_ret_vaddr);
		instance = BPF_CORE_READ(instance, next);
	}
	return 0;
}

/* The sample's mm must be set. */
static __always_inline void find_return_probes(struct sample *s, __u32 scratch,
					       struct task_struct *task)
{
	s->head.walk.probes.trampoline = 0;
	if (bpf_core_field_exists(task->utask) && follow(task, utask))
		read_return_probes(scratch, (__u64)BPF_CORE_READ(task, utask));
}
