/*
 * One try at reading a container's names from its runtime's files. A nested runtime keeps those in
 * a container, so an opener does it. Only container.c uses this.
 */
#pragma once

#include "container/container.h"

/* With no sandbox in `containers`, it is done before this returns. */
void naming_start(struct containers *containers, struct container *container, pid_t pid);
