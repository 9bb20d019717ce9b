/* What a cgroup's path says about the container in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_LENGTH 64

struct layout {
	size_t length;	     /* of the part of the path that is the container's own cgroup */
	const char *runtime; /* NULL where several use this layout */
	char id[CONTAINER_ID_LENGTH + 1]; /* "" for runtimes that go by name */
	char name[256];			  /* "" for those that go by id */
};

/* False if the path shows no container. Containers nest, and the deepest wins. */
bool layout_parse(const char *path, struct layout *layout);

/*
 * A task has a path in each hierarchy, and they need not agree. Returns the index of the one that
 * says most about it, or -1 if all are NULL.
 */
int layout_choose(const char *const *paths, int count);

/* The uid of the deepest pod in a path, with either cgroup driver. To be freed; else NULL. */
char *layout_pod_uid(const char *path);

/* The systemd driver's path for a /kubepods/... path, down to the pod. To be freed; else NULL. */
char *layout_systemd_twin(const char *path, const char **container_id);
