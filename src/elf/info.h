/* What the worker learns of a file, and the limits that it works within. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"
#include "shared.h"

#define MAX_BUILD_ID 64
#define MAX_SNAPSHOT (8 * MIB)	   /* a file that needs more is read in place */
#define MAX_DECOMPRESSED (1 * GIB) /* for one section */
#define MAX_WORKER_MEMORY (2 * GIB)
#define MAX_NAME_LENGTH 4096 /* longer names and paths are cut */
#define MAX_INLINE_DEPTH 256
#define MAX_NAMES_IN_BATCH 4096

struct build_id {
	uint32_t size; /* 0 for none */
	uint8_t bytes[MAX_BUILD_ID];
};

/* Where Go's tables are, as virtual addresses. Finding them may take parts that are not copied. */
struct go_location {
	uint64_t table; /* 0 if this is no Go program */
	uint64_t text;
	uint64_t funcdata; /* 0 if unknown */
};

enum {
	OBJECT_ELF = 1 << 0,
	OBJECT_COPIED = 1 << 1, /* the snapshot holds all that is needed */
	OBJECT_SYMTAB = 1 << 2,
	OBJECT_DWARF = 1 << 3,
};

struct object_info {
	uint64_t digest; /* equal for identical files */
	struct go_location go;
	struct interpreter interpreter;
	uint32_t flags;
	uint32_t crc;		/* of the whole file, if asked for */
	uint32_t debuglink_crc; /* that the debug file should have */
	struct build_id build_id;
	struct build_id alt_build_id; /* of the file that dwz moved shared DWARF to */
	char debuglink[256];
	char alt_path[1024];
};

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}
