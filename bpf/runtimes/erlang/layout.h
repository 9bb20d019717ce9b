/* What is read of the BEAM, from OTP 25 on. */
#pragma once

#include "bpf/abi/runtime.h"

struct beam_layout {
	/* From the globals, which are the_active_code_index: */
	__s32 ranges, atom_table, normal_exit;
	__u8 header_functions;
	__u8 has_atoms_as_binaries;
} __attribute__((may_alias));

#define beam_layout_of(runtime_file) ((struct beam_layout *)(runtime_file)->layout)

/* The offsets that do not vary. */
enum {
	RANGES_SIZE = 32, /* one for each code index: an array, and its length */
	RANGE_SIZE = 16,  /* a module's header, and its end */
	HEADER_FUNCTION_COUNT = 0,
	HEADER_LINES = 72,
	FUNCTION_NAMES = 16, /* its module, its name and its arity */
	LINES_FILES = 0,
	LINES_ENTRY_SIZE = 8,
	LINES_ENTRIES = 16,
	LINES_OF_FUNCTIONS = 24,
	ATOM_TABLE_PAGES = 120,
	ATOM_LENGTH = 24,
	ATOM_NAME = 32,
	BINARY_BYTES = 14, /* from a tagged pointer */
};

#define ATOM_SHIFT 6
#define ATOMS_IN_PAGE 1024
#define TAG_MASK 3
#define TAG_LIST 1
#define SMALL_SHIFT 4
#define LOCATION_FILE_SHIFT 24
