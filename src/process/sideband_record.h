/* The perf records that tell how address spaces change. */
#pragma once

#include "base/build_id.h"
#include "bpf/abi/probe.h"
#include "bpf/abi/walk.h"

/* One executable mapping. MMAP2 gives a build id or an inode, never both; /proc, no generation. */
struct mapping {
	uint64_t start, end, offset;
	uint64_t time;
	const char *path;
	struct build_id build_id;
	struct inode_key inode;
	uint64_t file; /* its id, once userspace has needed it */
};

struct sideband_record {
	enum {
		SIDEBAND_OTHER,
		SIDEBAND_MMAP,
		SIDEBAND_FORK,
		SIDEBAND_EXEC,
		SIDEBAND_EXIT,
		SIDEBAND_KERNEL_SYMBOL, /* `mapping` has its range and name */
		SIDEBAND_LOST,		/* some records after `time` are missing */
	} type;
	uint32_t pid, parent;
	uint64_t time;
	struct mapping mapping;
};

/*
 * `bytes` is a whole record whose only sample id is its time; the result points into it. Threads
 * and damaged records are SIDEBAND_OTHER. The build id flag counts only with `build_ids`.
 */
void sideband_record_parse(const void *bytes, size_t size, bool build_ids,
			   struct sideband_record *record);

/* Parses a line of /proc/PID/maps; false unless it is executable. The path points into the line. */
bool mapping_parse_line(const char *line, struct mapping *mapping);
