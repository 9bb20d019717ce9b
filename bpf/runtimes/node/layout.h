/* Where V8 keeps things. Offsets count from an object's start, which is its pointer less the tag.
 */
#pragma once

#include "bpf/abi/runtime.h"

/* These are the same in every version that is supported. */
#define MAP_TYPE 12
#define ARRAY_LENGTH 8
#define ARRAY_DATA 16
#define STRING_LENGTH 12
#define STRING_DATA 16	 /* the characters; or the first, whole or actual string */
#define STRING_SECOND 24 /* or a slice's offset, or the address of external characters */
#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_KIND 48
#define SCRIPT_ID 64
#define SCRIPT_KIND_WASM 3
#define SHARED_DATA 8 /* of a SharedFunctionInfo: its bytecode, or what leads to that */

/* The bits of a string's type. */
#define FIRST_NON_STRING 128
#define STRING_FORM 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16

enum string_form {
	STRING_FLAT = 0,
	STRING_CONS = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICE = 3,
	STRING_THIN = 5,
};

/* The size of a bytecode with no prefix, and above it, how many of its operands a prefix widens. */
#define BYTECODE_SIZE_BITS 4

#define MAX_OPCODE_KINDS 64

struct v8_layout {
	__u16 shared_type, script_type, scope_type, bytecode_type;
	__u16 instructions_type; /* of the object that holds instructions: Code, until Node 20 */
	__u8 baseline_kind;	 /* of Code. Those above it are optimised */
	__u8 entry_frame, construct_entry_frame, wasm_frame; /* as frames' markers have them */

	__u8 function_shared, shared_scope, shared_script;
	__u8 scope_variables; /* the index of the first */
	__u8 bytecode_data, bytecode_positions;
	__u8 instructions;   /* in their object */
	__u8 has_own_object; /* and then that starts with the Code */
	__u8 code_data, code_positions, code_flags, code_size;
	__u8 literals, outer_function, inlinings; /* indices in a Code's deoptimisation data */
	__u8 wraps_outer_function;
	__u8 position_flags; /* how many bits of flags come with a step in a table of positions */

	/* For Maglev's code, where it has no positions: */
	__u8 safepoint_count;		      /* in its table's header */
	__u8 opcode_count, last_frame_opcode; /* 0 in other versions */
	__u8 operand_counts[MAX_OPCODE_KINDS];

	__u8 bytecode_sizes[256]; /* zeros if the file does not say */
} __attribute__((may_alias));

_Static_assert(sizeof(struct v8_layout) <= 8 * RUNTIME_LAYOUT_WORDS, "the layout fits");

#define v8_layout_of(runtime_file) ((struct v8_layout *)(runtime_file)->layout)
