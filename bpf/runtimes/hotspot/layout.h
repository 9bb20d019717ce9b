/* Where HotSpot keeps things. Userspace reads it from the tables that a JVM has for debuggers. */
#pragma once

#include "bpf/abi/runtime.h"

#define MAX_BLOB_HEADER 512

/* A field of a CodeBlob. Their widths change between versions. With no size, it reads as 0. */
struct blob_field {
	__u16 at;
	__u8 size, is_signed;
};

/* A part of a blob: it lies at both offsets from `base`, or from the blob if that has no size. */
struct blob_part {
	struct blob_field base, offset, more;
};

enum blob_parts {
	PART_CODE,
	PART_STUBS, /* of an nmethod, as are the rest */
	PART_PCS,
	PART_PCS_END,
	PART_SCOPES,
	PART_METADATA,
	BLOB_PARTS,
};

/* Variables of virtual threads, which only the file's symbols have. Most hold a field's offset. */
enum thread_variable {
	CONTINUATION_TAIL,
	CHUNK_PARENT,
	CHUNK_SP,
	CHUNK_SIZE,
	CHUNK_BOTTOM,
	CHUNK_STACK,
	ENTRY_RETURN,
	COMPRESSES_OOPS,
	THREAD_VARIABLES,
};

struct hotspot_layout {
	/* Variables, by their distance from gHotSpotVMStructs: */
	__s32 types;
	__s32 heaps; /* in JDK 8 the one CodeHeap, and later an array */
	__s32 call_stub_return, java_heap, oop_base, oop_shift;
	__s32 thread_variables[THREAD_VARIABLES];

	__u16 array_data; /* 0 in JDK 8 */
	__u16 heap_low, heap_high, heap_segments, heap_segment_shift, block_header;
	__u16 collections;

	__u16 blob_header; /* enough of an nmethod for all of these: */
	struct blob_field name, size, frame_size, frame_complete, method, compile_id, original_pc;
	struct blob_part parts[BLOB_PARTS];

	__u8 method_constants; /* a Method's ConstMethod, whose fields follow */
	__u8 pool, words, flags, code_size, name_index, bytecodes;
	__u8 pool_holder, pool_entries, class_name, symbol_length, symbol_body;
	__u16 source_index;
	__u8 source_is_in_class; /* and not in the pool */

	__u8 has_thread_variables;
	__u8 excludes_zero; /* from the bytes of compressed numbers */
} __attribute__((may_alias));

_Static_assert(sizeof(struct hotspot_layout) <= 8 * RUNTIME_LAYOUT_WORDS, "the layout fits");

#define hotspot_layout_of(runtime_file) ((struct hotspot_layout *)(runtime_file)->layout)
