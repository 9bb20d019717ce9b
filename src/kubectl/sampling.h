/* Takes a recording on every node at once. */
#pragma once

#include "kubectl/nodes.h"

/*
 * Runs `ctrprof record WORDS` in each node's agent, for that node's pods. A node then has a whole
 * recording in its call's output, or a failure. The first signal ends the sampling early, and the
 * second makes this fail. `duration` is 0 if that is not known.
 */
int nodes_sample(struct nodes *nodes, const struct cluster *cluster, const string_vec *words,
		 uint64_t duration, struct error *err);
