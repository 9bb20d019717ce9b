/* What some supported kernels lack. Userspace probes for each, and bpf/compat has a substitute. */
#pragma once

enum feature {
	FEATURE_TYPED_TASK = 1 << 0, /* bpf_get_current_task_btf(), from 5.11 */
	FEATURE_ATOMICS = 1 << 1,    /* exchange and compare-and-swap, from 5.12 */
	FEATURE_SNPRINTF = 1 << 2,   /* bpf_snprintf(), from 5.13 */
	FEATURE_TASK_REGS = 1 << 3,  /* bpf_task_pt_regs(), from 5.15 */
};
