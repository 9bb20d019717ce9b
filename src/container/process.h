/* What /proc and cgroup.procs say about processes. */
#pragma once

#include <sys/types.h>

#include "base/namespace.h"
#include "base/vec.h"
#include "container/hierarchy.h"

/* Those that cannot be read are left zero. */
void process_namespaces(pid_t pid, struct namespace_id namespaces[NAMESPACE_TYPES]);

/* In the text of /proc/PID/status: the number after `key` and `skip` others, or UINT64_MAX. */
uint64_t process_status_number(const char *status, const char *key, int skip, int base);

/* The process that a thread belongs to, or 0 if there is no such thread. */
pid_t process_of_thread(pid_t tid);

#define PROCESS_NAME_SIZE 16

/* Returns the parent's pid, or -1. */
pid_t process_name_and_parent(pid_t pid, char name[PROCESS_NAME_SIZE]);

/* The time since it started, to a clock tick. 0 if it is gone. */
uint64_t process_age(pid_t pid);

struct process_usage {
	uint64_t cpu_time; /* with that of the children that it has waited for */
	uint64_t resident; /* bytes */
};

/* Adds nothing if it is gone. */
void process_add_usage(pid_t pid, struct process_usage *usage);

/* Appends the processes in a cgroup, given its directory. */
void process_list_cgroup(int directory, u64_vec *pids);

/* A process, and its cgroup's path in each hierarchy or NULL. */
struct process_cgroups {
	pid_t pid;
	const char *paths[SLOTS];
};

typedef void process_visitor(const struct process_cgroups *process, void *context);

/* Visits every process that has a cgroup in a mounted hierarchy, by rising pid. */
void process_scan(const struct hierarchies *hierarchies, process_visitor *visit, void *context);
