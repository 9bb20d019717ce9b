/* Reads a container's names from the files that its runtime keeps. No daemon is asked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_METADATA_FILE (32 * MIB)
#define MAX_METADATA_VALUE 512 /* a longer name is cut */

/* Any may be NULL. All but `runtime` are owned. */
struct metadata {
	char *name, *pod, *kube_namespace, *service, *image;
	const char *runtime;
	bool is_pause;
};

void metadata_deinit(struct metadata *metadata);

/* Sets a field to a copy of `text`, unless it is set already or `text` is NULL or empty. */
void metadata_fill(char **field, const char *text);

/* A directory in which a runtime keeps its containers. */
enum store_kind {
	STORE_CONTAINERD, /* ID/config.json: the tasks of one containerd namespace */
	STORE_DOCKER,	  /* ID/config.v2.json */
	STORE_CONTAINERS, /* containers/storage, as podman and CRI-O use it */
	STORE_KUBELET,	  /* POD_NAMESPACE_CONTAINER-ID.log */
};

/*
 * Looks for `id` in the store at `directory` under `root`. False if it is not there or is only
 * half written, and `metadata` is then as it was.
 */
bool metadata_read(enum store_kind kind, int root, const char *directory, const char *id,
		   struct metadata *metadata);

/* How much of the path `cgroup` is the cgroup that the containerd task `id` was given; or 0. */
size_t metadata_task_cgroup(int root, const char *directory, const char *id, const char *cgroup);
