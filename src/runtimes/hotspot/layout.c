/* Finds a JVM in a file, and its layout in a process that runs it. */
#include "bpf/runtimes/hotspot/layout.h"
#include "elf/exports.h"
#include "runtimes/hotspot/hotspot.h"

#define NEWEST_VERSION 25

/* Its globals are its table of structs. The file has the table's names, but not its offsets. */
bool hotspot_detect(const struct elf_file *elf, struct runtime_file *file, uint64_t *globals)
{
	struct wanted_symbol tables[] = { { .name = "gHotSpotVMStructs" },
					  { .name = "gHotSpotVMTypes" } };
	struct wanted_symbol variables[THREAD_VARIABLES] = {
		[CONTINUATION_TAIL] = { .name = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE" },
		[CHUNK_PARENT] = { .name = "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE" },
		[CHUNK_SP] = { .name = "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE" },
		[CHUNK_SIZE] = { .name = "_ZN26jdk_internal_vm_StackChunk12_size_offsetE" },
		[CHUNK_BOTTOM] = { .name = "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE" },
		[CHUNK_STACK] = { .name = "_ZN23InstanceStackChunkKlass16_offset_of_stackE" },
		[ENTRY_RETURN] = { .name = "_ZN17ContinuationEntry10_return_pcE" },
		[COMPRESSES_OOPS] = { .name = "UseCompressedOops" },
	};
	struct hotspot_layout *layout = hotspot_layout_of(file);

	exports_find(elf, tables, ARRAY_SIZE(tables));
	if (!tables[0].address || !tables[1].address)
		return false;
	*globals = tables[0].address;
	file->needs_process = true;
	layout->types = (int32_t)(tables[1].address - *globals);
	exports_find_hidden(elf, variables, THREAD_VARIABLES);
	layout->has_thread_variables = true;
	for (size_t i = 0; i < THREAD_VARIABLES; i++) {
		layout->thread_variables[i] = (int32_t)(variables[i].address - *globals);
		layout->has_thread_variables &= variables[i].address != 0;
	}
	return true;
}

struct reading {
	vm_field_vec fields;
	uint64_t globals;
	struct hotspot_layout *layout;
	bool is_incomplete;
};

static bool has(const struct reading *reading, const char *names)
{
	return hotspot_find_field(&reading->fields, names);
}

static struct vm_field need(struct reading *reading, const char *names, uint64_t limit)
{
	const struct vm_field *field = hotspot_find_field(&reading->fields, names);

	reading->is_incomplete |= !field || field->value > limit;
	return field ? *field : (struct vm_field){};
}

static uint8_t small(struct reading *reading, const char *names)
{
	return need(reading, names, UINT8_MAX).value;
}

static uint16_t offset(struct reading *reading, const char *names)
{
	return need(reading, names, INT16_MAX).value;
}

static int32_t variable(struct reading *reading, const char *names)
{
	return (int32_t)(need(reading, names, UINT64_MAX).value - reading->globals);
}

static struct blob_field in_blob(struct reading *reading, const char *names)
{
	struct vm_field field = need(reading, names, MAX_BLOB_HEADER - 16);

	reading->layout->blob_header = MAX(reading->layout->blob_header, field.value + field.size);
	return (struct blob_field){ field.value, field.size, field.is_signed };
}

/* Either may be NULL. */
static struct blob_part part(struct reading *reading, const char *base, const char *offset_name)
{
	return (struct blob_part){
		.base = base ? in_blob(reading, base) : (struct blob_field){},
		.offset = offset_name ? in_blob(reading, offset_name) : (struct blob_field){},
	};
}

static void read_code_cache(struct reading *reading, struct hotspot_layout *layout)
{
	uint16_t low = offset(reading, "VirtualSpace::_low_boundary");
	uint16_t memory = offset(reading, "CodeHeap::_memory");

	layout->heaps = variable(reading, "CodeCache::_heaps CodeCache::_heap");
	if (has(reading, "CodeCache::_heaps"))
		layout->array_data = offset(reading, "GrowableArray<int>::_data");
	layout->heap_low = memory + low;
	layout->heap_high = memory + offset(reading, "VirtualSpace::_high_boundary");
	layout->heap_segments = offset(reading, "CodeHeap::_segmap") + low;
	layout->heap_segment_shift = offset(reading, "CodeHeap::_log2_segment_size");
	layout->block_header = offset(reading, "HeapBlock");
	layout->call_stub_return = variable(reading, "StubRoutines::_call_stub_return_address");
}

/* From JDK 23 an nmethod's scopes lie outside the code cache, and from 25 its metadata does. */
static void read_parts(struct reading *reading, struct blob_part *parts)
{
	const char *data =
		has(reading, "nmethod::_immutable_data") ? "nmethod::_immutable_data" : NULL;

	parts[PART_CODE] = has(reading, "CodeBlob::_code_begin")
				   ? part(reading, "CodeBlob::_code_begin", NULL)
				   : part(reading, NULL, "CodeBlob::_code_offset");
	parts[PART_STUBS] = part(reading, NULL, "nmethod::_stub_offset");
	parts[PART_PCS] = part(reading, data, "nmethod::_scopes_pcs_offset");
	parts[PART_PCS_END] =
		part(reading, data,
		     data ? "nmethod::_scopes_data_offset" : "nmethod::_dependencies_offset");
	parts[PART_SCOPES] = has(reading, "CompiledMethod::_scopes_data_begin")
				     ? part(reading, "CompiledMethod::_scopes_data_begin", NULL)
				     : part(reading, data, "nmethod::_scopes_data_offset");
	if (has(reading, "CodeBlob::_mutable_data")) {
		parts[PART_METADATA] =
			part(reading, "CodeBlob::_mutable_data", "CodeBlob::_relocation_size");
		return;
	}
	parts[PART_METADATA] = part(reading, NULL, "nmethod::_metadata_offset");
	if (data)
		parts[PART_METADATA].more = in_blob(reading, "CodeBlob::_data_offset");
}

static void read_blobs(struct reading *reading, struct hotspot_layout *layout)
{
	layout->name = in_blob(reading, "CodeBlob::_name");
	layout->size = in_blob(reading, "CodeBlob::_size");
	layout->frame_size = in_blob(reading, "CodeBlob::_frame_size");
	layout->frame_complete = in_blob(reading, "CodeBlob::_frame_complete_offset");
	layout->method = in_blob(reading, "nmethod::_method CompiledMethod::_method");
	layout->compile_id = in_blob(reading, "nmethod::_compile_id");
	layout->original_pc = in_blob(reading, "nmethod::_orig_pc_offset");
	read_parts(reading, layout->parts);
}

static void read_methods(struct reading *reading, struct hotspot_layout *layout)
{
	layout->method_constants = small(reading, "Method::_constMethod");
	layout->pool = small(reading, "ConstMethod::_constants");
	layout->words = small(reading, "ConstMethod::_constMethod_size");
	layout->flags = small(reading, "ConstMethod::_flags._flags ConstMethod::_flags");
	layout->code_size = small(reading, "ConstMethod::_code_size");
	layout->name_index = small(reading, "ConstMethod::_name_index");
	layout->bytecodes = small(reading, "ConstMethod");
	layout->pool_holder = small(reading, "ConstantPool::_pool_holder");
	layout->pool_entries = small(reading, "ConstantPool");
	layout->class_name = small(reading, "Klass::_name");
	layout->symbol_length = small(reading, "Symbol::_length");
	layout->symbol_body = small(reading, "Symbol::_body");
	layout->source_is_in_class = has(reading, "InstanceKlass::_source_file_name_index");
	layout->source_index = offset(
		reading,
		"InstanceKlass::_source_file_name_index ConstantPool::_source_file_name_index");
}

static void read_java_heap(struct reading *reading, struct hotspot_layout *layout)
{
	layout->java_heap = variable(reading, "Universe::_collectedHeap");
	layout->collections = offset(reading, "CollectedHeap::_total_collections");
	if (layout->has_thread_variables) {
		layout->oop_base = variable(
			reading, "CompressedOops::_base CompressedOops::_narrow_oop._base");
		layout->oop_shift = variable(
			reading, "CompressedOops::_shift CompressedOops::_narrow_oop._shift");
	}
}

/* The tables do not describe an interpreted frame, so a version that is newer is not trusted. */
bool hotspot_read_layout(struct process_memory *jvm, uint64_t globals, struct runtime_file *file)
{
	struct hotspot_layout *layout = hotspot_layout_of(file);
	struct reading reading = { .globals = globals, .layout = layout };

	hotspot_read_tables(jvm, globals, globals + layout->types, &reading.fields);
	file->version = hotspot_word(
		jvm, globals + variable(&reading, "Abstract_VM_Version::_vm_major_version"));
	/* Until JDK 9 the VM had numbers of its own. */
	if (!has(&reading, "CodeCache::_heaps"))
		file->version = file->version == 25 ? 8 : 0;
	layout->excludes_zero = file->version >= FIRST_WITHOUT_ZEROS;
	read_code_cache(&reading, layout);
	read_blobs(&reading, layout);
	read_methods(&reading, layout);
	read_java_heap(&reading, layout);
	free(reading.fields.items);
	return !reading.is_incomplete && file->version >= 8 && file->version <= NEWEST_VERSION;
}
