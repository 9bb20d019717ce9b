/* Names a pod from the kubelet's log directories, for when no runtime's files do. */
#pragma once

#include <sys/types.h>

#include "container/metadata.h"

/*
 * Finds the pod whose uid is in the path `cgroup`, in /var/log/pods under `root`. The container's
 * own name is learnt only from a live process of it, so `pid` may be 0.
 */
bool pod_logs_read(int root, const char *cgroup, pid_t pid, struct metadata *metadata);

/* The kubelet's name for the container that has these mounts, or NULL. The caller frees it. */
char *pod_container_in_mounts(const char *mountinfo, const char *uid);
