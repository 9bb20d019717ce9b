/* The nodes that run what the user asked for, and the pod on each in which ctrprof can sample. */
#pragma once

#include "base/intern.h"
#include "kubectl/cluster.h"

/* As in deploy/daemonset.yaml and pod.json. */
#define AGENT_CONTAINER "ctrprof"
#define RECORDER_CONTAINER "recorder"
#define RECORDER_NAME "node"

struct node {
	const char *name;
	string_vec pods; /* each NAMESPACE/NAME; none for the whole node */
	/* Where ctrprof runs. NULL until there is such a pod. */
	const char *agent, *agent_namespace, *agent_container;
	const char *failure; /* why it is left out */
	struct call call;
};

struct nodes {
	bool with_ended; /* set it first: pods that have ended count too */
	VEC(struct node) all;
	const char *pod_namespace; /* of the first pod; NULL for a whole node */
	const char *image;	   /* the DaemonSet's, if there is one */
	const char *not_listed;	   /* why its pods could not be listed, or NULL */
	struct interner memory;
};

#define scoped_nodes scoped(nodes_deinit) struct nodes

/* `target` is a pod's name or KIND/NAME; or NULL, for the options' selector. */
int nodes_find(struct nodes *nodes, const struct cluster *cluster, const char *target,
	       struct error *err);
void nodes_deinit(struct nodes *nodes);

/* Notes the DaemonSet's pod on each node that has one. Fails only if it is interrupted. */
int nodes_find_agents(struct nodes *nodes, const struct cluster *cluster, struct error *err);

printf_like(3, 4) void node_fail(struct nodes *nodes, struct node *node, const char *format, ...);
