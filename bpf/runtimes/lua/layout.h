/* What is read of LuaJIT 2.1, with 64-bit references. */
#pragma once

#include "bpf/abi/runtime.h"

/* From the dispatch table, whose address the interpreter and traces keep in a register. */
struct luajit_layout {
	__s32 traces, trace_base, vm_state;
} __attribute__((may_alias));

#define luajit_layout_of(runtime_file) ((struct luajit_layout *)(runtime_file)->layout)

/* The offsets that do not vary. */
enum {
	THREAD_BEFORE_TRACE_BASE = 8, /* cur_L */
	OBJECT_TYPE = 9,
	THREAD_BASE = 32,
	THREAD_STACK_END = 48,
	THREAD_STACK = 56,
	THREAD_C_FRAME = 80,
	FUNCTION_BUILTIN = 10, /* 0 for one in Lua */
	FUNCTION_CODE = 32,
	PROTOTYPE_CODE_COUNT = 12,
	PROTOTYPE_CHUNK = 64,
	PROTOTYPE_FIRST_LINE = 72,
	PROTOTYPE_LINE_COUNT = 76,
	PROTOTYPE_LINES = 80,
	PROTOTYPE_SIZE = 104, /* its bytecode follows */
	STRING_HASH = 12,
	STRING_LENGTH = 20,
	STRING_BYTES = 24,
	TRACE_SNAPSHOT_COUNT = 10,
	TRACE_INSTRUCTIONS = 32,
	TRACE_SNAPSHOTS = 48,
	TRACE_ENTRIES = 56,
	TRACE_CODE_SIZE = 84,
	TRACE_CODE = 88,
	SNAPSHOT_SIZE = 12,
	SNAPSHOT_CODE_OFFSET = 6,
	SNAPSHOT_ENTRY_COUNT = 10,
	/* The interpreter's frame on the native stack: */
	C_FRAME_RESULTS = 8,
	C_FRAME_THREAD = 16,
	C_FRAME_CODE = 24,
	C_FRAME_PREVIOUS = 32,
	C_FRAME_SIZE = 80,
};

enum {
	TYPE_THREAD = 6,
	TYPE_PROTOTYPE = 7,
	TYPE_FUNCTION = 8,
	OPCODE_FIRST_LOOP_END = 79, /* of both kinds of `for` */
	LOOP_ENDS = 6,
	OPCODE_FIRST_HEADER = 89, /* every function starts with one of these or a later one */
	FIRST_VARIABLE = 0x8000,  /* a trace's constants have lower numbers */
};

#define REFERENCE_MASK ((1ULL << 47) - 1)

/* Below a frame lie its function and a link: a caller's bytecode, or a distance and these. */
enum link {
	LINK_MASK = 7,
	LINK_KIND_MASK = 3,
	LINK_LUA = 0,
	LINK_C = 1,
	LINK_CONTINUATION = 2, /* a metamethod's, with the caller's bytecode below the function */
	LINK_VARARGS = 3,      /* the same function's frame, before its arguments were copied */
};

#define CONTINUES_IN_C 1 /* after an FFI callback */
