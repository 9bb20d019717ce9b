/* The kernel's namespaces, as every layer names them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum namespace_type {
	NAMESPACE_CGROUP,
	NAMESPACE_IPC,
	NAMESPACE_MNT,
	NAMESPACE_NET,
	NAMESPACE_PID,
	NAMESPACE_TIME,
	NAMESPACE_USER,
	NAMESPACE_UTS,
	NAMESPACE_TYPES,
};

struct namespace_id {
	uint64_t dev;
	uint32_t ino;	   /* 0 if unknown */
	uint32_t lifetime; /* how many earlier namespaces were seen with this inode number */
};

/* As in /proc/PID/ns. */
const char *namespace_type_name(enum namespace_type type);

/* The type named by the first `length` bytes, or -1. */
int namespace_type_parse(const char *name, size_t length);
