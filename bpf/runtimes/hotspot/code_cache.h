/* From an address to the blob of generated code that holds it. */
#pragma once

#include "bpf/runtimes/hotspot/state.h"

#define FREE_SEGMENT 0xff
/* A hop is up to 254 segments, but merging free blocks leaves shorter ones. */
#define MAX_SEGMENT_HOPS 256

/* The starts of blobs' names, as the words that they read as. */
#define NAME_NMETHOD 0x00646f6874656d6eULL     /* "nmethod" */
#define NAME_NATIVE 0x6e2065766974616eULL      /* "native n" */
#define NAME_INTERPRETER 0x6572707265746e49ULL /* "Interpre" */

shared_function int read_code_heap(__u32 index, __u64 heap)
{
	ENTER_HOTSPOT;

	if (index < MAX_CODE_HEAPS)
		vm->jvm.heaps[index] = (struct code_heap){
			heap ? memory_word(heap + layout->heap_low) : 0,
			heap ? memory_word(heap + layout->heap_high) : 0,
			memory_word(heap + layout->heap_segments),
			memory_word(heap + layout->heap_segment_shift) & 31,
		};
	return 0;
}

shared_function int read_jvm(void)
{
	ENTER_HOTSPOT;

	__u64 heaps = memory_word(w->globals + layout->heaps);
	__u32 count = layout->array_data ? memory_word(heaps) : 0;
	__u64 array = memory_word(heaps + layout->array_data);

	vm->jvm = (struct jvm){};
	for (__u32 i = 0; i < MAX_CODE_HEAPS; i++)
		read_code_heap(i, i < count		      ? memory_word(array + 8ULL * i)
				  : !i && !layout->array_data ? heaps
							      : 0);
	vm->jvm.call_stub_return = memory_word(w->globals + layout->call_stub_return);
	vm->jvm.java_heap = memory_word(w->globals + layout->java_heap);
	if (vm->jvm.call_stub_return && vm->jvm.java_heap)
		vm->jvm.process = w->process;
	return 0;
}

shared_inline const struct code_heap *heap_holding(const struct jvm *jvm, __u64 address)
{
#pragma GCC unroll 3
	for (__u32 i = 0; i < MAX_CODE_HEAPS; i++)
		if (address - jvm->heaps[i].low < jvm->heaps[i].high - jvm->heaps[i].low)
			return &jvm->heaps[i];
	return NULL;
}

shared_function int is_in_code_cache(__u64 address)
{
	ENTER_HOTSPOT;

	return heap_holding(&vm->jvm, address) != NULL;
}

/* Of the blob that was found last. */
shared_inline __u64 blob_field(const struct hotspot_state *vm, const struct blob_field *field)
{
	__u32 unused_bits = (64 - 8 * field->size) & 63;
	__u64 word = unaligned_word(&vm->header[field->at % MAX_BLOB_HEADER]) << unused_bits;

	if (!field->size)
		return 0;
	return field->is_signed ? (__u64)((__s64)word >> unused_bits) : word >> unused_bits;
}

shared_inline __u64 blob_part(__u32 which)
{
	ENTER_HOTSPOT;

	if (which >= BLOB_PARTS)
		return 0;

	const struct blob_part *part = &layout->parts[which];

	return (part->base.size ? blob_field(vm, &part->base) : vm->found.address) +
	       blob_field(vm, &part->offset) + blob_field(vm, &part->more);
}

/* A heap has a byte for each segment, which says how far to go back towards its block's first. */
shared_function __u64 find_block(__u64 address)
{
	ENTER_HOTSPOT;

	const struct code_heap *heap = heap_holding(&vm->jvm, address);

	if (!heap)
		return 0;

	__u64 segment = (address - heap->low) >> (heap->segment_shift & 63);

#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_SEGMENT_HOPS; i++) {
		__u8 back = FREE_SEGMENT;

		if (!read_memory(heap->segments + segment, &back, 1) || back == FREE_SEGMENT)
			break;
		if (!back)
			return heap->low + (segment << (heap->segment_shift & 63));
		segment -= back;
	}
	return 0;
}

shared_inline enum blob_kind kind_by_name(struct jvm *jvm, __u64 name)
{
	__u64 start = name == jvm->nmethod_name ? NAME_NMETHOD : memory_word(name);

	if (!name || !start)
		return BLOB_NONE;
	if (start == NAME_NMETHOD) {
		jvm->nmethod_name = name;
		return BLOB_METHOD;
	}
	return start == NAME_NATIVE	   ? BLOB_NATIVE_METHOD
	       : start == NAME_INTERPRETER ? BLOB_INTERPRETER
					   : BLOB_STUB;
}

/* Fills in vm->found, and returns its kind. Of the interpreter it may give nothing else. */
shared_function int find_blob(__u64 address)
{
	ENTER_HOTSPOT;

	struct blob *blob = &vm->found;
	struct jvm *jvm = &vm->jvm;

	*blob = (struct blob){ .kind = BLOB_INTERPRETER };
	if (address - jvm->interpreter < jvm->interpreter_end - jvm->interpreter)
		return BLOB_INTERPRETER;

	__u64 block = find_block(address);

	blob->kind = BLOB_NONE;
	blob->address = block + layout->block_header;
	if (!block ||
	    !read_memory(blob->address, vm->header, layout->blob_header % MAX_BLOB_HEADER))
		return BLOB_NONE;
	blob->size = blob_field(vm, &layout->size);
	if (address - blob->address > blob->size)
		return BLOB_NONE;
	blob->name = blob_field(vm, &layout->name);
	blob->frame_size = 8 * blob_field(vm, &layout->frame_size);
	blob->method = blob_field(vm, &layout->method);
	blob->kind = kind_by_name(jvm, blob->name);
	if (blob->frame_size > MAX_GUESSED_FRAME)
		blob->frame_size = 0;

	/* Its size cannot be trusted: the JVM gives the end away once it has generated the rest. */
	if (blob->kind == BLOB_INTERPRETER && jvm->process) {
		jvm->interpreter = blob->address;
		jvm->interpreter_end = address + 1;
	}
	return (int)blob->kind;
}

shared_inline bool blob_holds(const struct blob *blob, __u64 address)
{
	return address - blob->address < blob->size;
}
