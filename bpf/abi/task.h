/* Which cgroups and namespaces a task is in, and which of those are selected. */
#pragma once

#include "bpf/abi/id.h"

/* The v2 hierarchy, then the v1 hierarchies of cpu, cpuacct, memory, pids and cpuset. */
#define HIERARCHY_SLOTS 6
#define MAX_CGROUP_DEPTH 64
#define MAX_CGROUP_PATH 1024 /* the kernel's tracepoints cut paths here */

enum ns_slot {
	NS_CGROUP,
	NS_IPC,
	NS_MNT,
	NS_NET,
	NS_PID,
	NS_TIME,
	NS_USER,
	NS_UTS,
	NS_SLOTS,
};

struct task_context {
	__u64 id;	  /* a hash of all that follows */
	__u64 cgroup_key; /* a hash of `cgroups` alone */
	__u64 cgroups[HIERARCHY_SLOTS];
	__u64 ns_birth[NS_SLOTS]; /* differs between namespaces that had one inode number */
	__u32 ns_inode[NS_SLOTS]; /* 0 once an exiting task has let go of it */
	__u64 is_outside;	  /* it is not selected, but woke or held up a task that is */
};

/* Interrupt work on an idle CPU has no task, and so no cgroup. */
#define CONTEXT_IDLE 1

enum wanted_kind {
	WANTED_CGROUP,	    /* slot: hierarchy; value: cgroup id */
	WANTED_CGROUP_PATH, /* value: id_mix() of each byte of the path in turn, from 0 */
	WANTED_PID,
	WANTED_NS, /* slot: enum ns_slot; value: inode number */
};

struct wanted {
	__u32 kind, slot;
	__u64 value;
};

enum verdict {
	VERDICT_SAMPLE,
	VERDICT_SKIP,
};
