/* Temporary pods, for nodes where the DaemonSet does not run. */
#pragma once

#include "kubectl/nodes.h"

/* With this as its first argument, ctrprof waits to be killed. The image has no other program. */
#define IDLE_ARGUMENT "--internal-idle"

/* Zeroed is none. */
struct temporary_pods {
	char selector[64];
	string_vec tried; /* namespaces. A pod may have been made even if kubectl failed */
	const char *home; /* the one where pods are known to be, or NULL */
};

/*
 * Gives each node that has no agent a pod, or a failure, and returns once all have either. The pods
 * end by themselves after `life`. Fails only if it is interrupted.
 */
int temporary_pods_start(struct temporary_pods *pods, struct nodes *nodes,
			 const struct cluster *cluster, uint64_t life, struct error *err);

/* No signal interrupts this. It warns of any that may be left. */
void temporary_pods_remove(struct temporary_pods *pods, const struct cluster *cluster);
