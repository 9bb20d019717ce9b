/* What a parser learns of a file, and the limits that it works within. */
#pragma once

#include "base/build_id.h"
#include "base/macros.h"

#define MAX_SNAPSHOT (8 * MIB)	   /* a file that needs more is read in place */
#define MAX_DECOMPRESSED (1 * GIB) /* for one section */
#define MAX_NAME_LENGTH 4096	   /* longer names and paths are cut */
#define MAX_INLINE_DEPTH 256
#define MAX_NAMES_IN_BATCH 4096

/* A binary's files. Any may be missing (-1), even the first. */
enum object_file {
	OBJECT_MAIN,
	OBJECT_DEBUG,
	OBJECT_ALT,
	OBJECT_FILES,
};

/* A unit of split DWARF, and where its compiler wrote it. The strings are borrowed. */
struct split_ref {
	uint64_t id; /* 0 for none */
	const char *name, *directory;
};

#define GO_VERSIONS "1.18 to 1.27" /* those that are tested */

/* Where Go's tables are, as virtual addresses. Finding them may take parts that are not copied. */
struct go_location {
	uint64_t table; /* 0 if there is none that can be read */
	uint64_t text;
	uint64_t funcdata; /* 0 if unknown */
};

enum {
	OBJECT_ELF = 1 << 0,
	OBJECT_COPIED = 1 << 1, /* the snapshot holds all that is needed */
	OBJECT_SYMTAB = 1 << 2,
	OBJECT_DWARF = 1 << 3,
	OBJECT_ID_IN_FIRST_PAGE = 1 << 4,
	OBJECT_GO = 1 << 5,	      /* even if its tables were not recognised */
	OBJECT_MAY_BE_SPLIT = 1 << 6, /* it has .debug_addr, as all split DWARF does */
};

struct object_info {
	uint8_t digest[32]; /* of the snapshot; zeros without one */
	struct go_location go;
	uint64_t code_start, code_end; /* in the file, of its first executable segment */
	uint64_t text_end; /* of the last one that is as far from its address as the first */
	uint32_t flags;
	uint32_t debuglink_crc; /* that the debug file should have */
	struct build_id build_id;
	struct build_id alt_build_id; /* of the file that dwz moved shared DWARF to */
	char debuglink[256];
	char alt_path[1024];
};
