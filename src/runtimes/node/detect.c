/* Finds V8 in a file, and its layout: from the constants that it exports, and from its version. */
#include "bpf/runtimes/node/layout.h"
#include "elf/exports.h"
#include "runtimes/node/node.h"

#define FEWEST_BUILTIN_BYTES (512 * KIB)
#define SMALL_INTEGER_SHIFT 31 /* unless pointers are compressed */

enum symbol {
	SMI_SHIFT,
	MAJOR,
	MINOR,
	SHARED_TYPE,
	SCRIPT_TYPE,
	SCOPE_TYPE,
	BYTECODE_TYPE,
	CODE_TYPE,
	BASELINE_KIND,
	ENTRY_FRAME,
	CONSTRUCT_ENTRY_FRAME,
	WASM_FRAME,
	FUNCTION_SHARED,
	SCOPE_VARIABLES,
	BYTECODE_DATA,
	NEEDED_SYMBOLS,
	STREAM_TYPE = NEEDED_SYMBOLS,
	STREAM_INSTRUCTIONS,
	CODE_INSTRUCTIONS,
	BYTECODE_SIZES,
	SYMBOLS,
};

static const char *const names[SYMBOLS] = {
	[SMI_SHIFT] = "v8dbg_SmiShiftSize",
	[MAJOR] = "_ZN2v88internal7Version6major_E",
	[MINOR] = "_ZN2v88internal7Version6minor_E",
	[SHARED_TYPE] = "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
	[SCRIPT_TYPE] = "v8dbg_type_Script__SCRIPT_TYPE",
	[SCOPE_TYPE] = "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
	[BYTECODE_TYPE] = "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE",
	[CODE_TYPE] = "v8dbg_type_Code__CODE_TYPE",
	[BASELINE_KIND] = "v8dbg_CodeKindBaseline",
	[ENTRY_FRAME] = "v8dbg_frametype_EntryFrame",
	[CONSTRUCT_ENTRY_FRAME] = "v8dbg_frametype_ConstructEntryFrame",
	[WASM_FRAME] = "v8dbg_frametype_WasmFrame",
	[FUNCTION_SHARED] = "v8dbg_class_JSFunction__shared__SharedFunctionInfo",
	[SCOPE_VARIABLES] = "v8dbg_scopeinfo_idx_first_vars",
	[BYTECODE_DATA] = "v8dbg_class_BytecodeArray__data__uintptr_t",
	[STREAM_TYPE] = "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
	[STREAM_INSTRUCTIONS] = "v8dbg_class_InstructionStream__instruction_start__uintptr_t",
	[CODE_INSTRUCTIONS] = "v8dbg_class_Code__instruction_start__uintptr_t",
	[BYTECODE_SIZES] = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
};

/* What the constants leave out, or name differently in each version. */
static const struct release {
	uint8_t node, major, minor;
	uint8_t code_data, code_flags, code_size;
} releases[] = {
	{ 18, 10, 2, 16, 48, 40 }, { 19, 10, 8, 16, 48, 40 }, { 20, 11, 3, 16, 48, 56 },
	{ 21, 11, 8, 8, 40, 44 },  { 22, 12, 4, 8, 48, 52 },  { 23, 12, 9, 8, 48, 52 },
	{ 24, 13, 6, 8, 52, 56 },  { 25, 14, 1, 8, 52, 56 },  { 26, 14, 6, 8, 52, 56 },
};

/* How many operands each opcode of a translation has. The first eleven are of frames. */
static void describe_maglev(const char *operand_counts, struct v8_layout *layout)
{
	layout->opcode_count = strlen(operand_counts);
	layout->last_frame_opcode = 10;
	for (size_t i = 0; operand_counts[i]; i++)
		layout->operand_counts[i] = operand_counts[i] - '0';
}

static void fill_holes(const struct release *release, struct v8_layout *layout)
{
	unsigned int node = release->node;

	layout->code_data = release->code_data;
	layout->code_positions = release->code_data + 8;
	layout->code_flags = release->code_flags;
	layout->code_size = release->code_size;
	layout->shared_scope = node >= 23 ? 24 : 16;
	layout->shared_script = node >= 23 ? 40 : 32;
	layout->bytecode_positions = node >= 22 ? 24 : 32;
	layout->literals = node >= 24 ? 3 : 2;
	layout->outer_function = node >= 24 ? 7 : 6;
	layout->inlinings = layout->outer_function + 1;
	layout->wraps_outer_function = node >= 23;
	layout->position_flags = node >= 25 ? 2 : 1;
	layout->safepoint_count = node >= 24 ? 4 : 0;
	if (node == 23)
		describe_maglev("53332134332100331111111111111111111101111121", layout);
	if (node == 24)
		describe_maglev("643321343331003311101111111111111111101111121", layout);
}

/* The table has a row for each width of operands. */
static void read_bytecode_sizes(const struct elf_file *elf, struct wanted_symbol *table,
				struct v8_layout *layout)
{
	if (!table->address)
		exports_find_hidden(elf, table, 1);

	struct cursor bytes = elf_file_at(elf, table->address);
	size_t count = table->size / 3;
	const uint8_t *sizes = cursor_bytes(&bytes, 2 * count);

	for (size_t i = 0; sizes && i < count && count <= sizeof(layout->bytecode_sizes); i++)
		layout->bytecode_sizes[i] =
			(uint8_t)(sizes[count + i] - sizes[i]) << BYTECODE_SIZE_BITS | sizes[i];
}

static bool read_layout(const struct elf_file *elf, struct wanted_symbol *symbols,
			struct runtime_file *file)
{
	struct v8_layout *layout = v8_layout_of(file);
	uint32_t values[SYMBOLS];

	/* One that is 0 has no bytes in the file. */
	for (size_t i = 0; i < SYMBOLS; i++) {
		struct cursor bytes = elf_file_at(elf, symbols[i].address);

		if (!symbols[i].address && i < NEEDED_SYMBOLS)
			return false;
		values[i] = symbols[i].address ? cursor_u32(&bytes) : 0;
	}
	*layout = (struct v8_layout){
		.shared_type = values[SHARED_TYPE],
		.script_type = values[SCRIPT_TYPE],
		.scope_type = values[SCOPE_TYPE],
		.bytecode_type = values[BYTECODE_TYPE],
		.instructions_type = values[STREAM_TYPE] ?: values[CODE_TYPE],
		.baseline_kind = values[BASELINE_KIND],
		.entry_frame = values[ENTRY_FRAME],
		.construct_entry_frame = values[CONSTRUCT_ENTRY_FRAME],
		.wasm_frame = values[WASM_FRAME],
		.function_shared = values[FUNCTION_SHARED],
		.scope_variables = values[SCOPE_VARIABLES],
		.bytecode_data = values[BYTECODE_DATA],
		.instructions = values[STREAM_INSTRUCTIONS] ?: values[CODE_INSTRUCTIONS],
		.has_own_object = values[STREAM_TYPE] != 0,
	};
	read_bytecode_sizes(elf, &symbols[BYTECODE_SIZES], layout);
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
		if (releases[i].major == values[MAJOR] && releases[i].minor == values[MINOR]) {
			file->version = releases[i].node;
			fill_holes(&releases[i], layout);
		}
	}
	return file->version && layout->instructions && values[SMI_SHIFT] == SMALL_INTEGER_SHIFT;
}

/* Stripping removes the builtins' symbols, but nothing else so large has no unwind data. */
bool node_detect(const struct elf_file *elf, struct runtime_file *file, uint64_t *globals)
{
	struct wanted_symbol symbols[SYMBOLS] = {};

	for (size_t i = 0; i < SYMBOLS; i++)
		symbols[i].name = names[i];
	exports_find(elf, symbols, SYMBOLS);
	if (!symbols[SMI_SHIFT].address)
		return false;
	if (!read_layout(elf, symbols, file))
		return true;

	struct file_range builtins = exports_largest_gap(elf);

	if (builtins.end - builtins.start >= FEWEST_BUILTIN_BYTES) {
		file->own_start = builtins.start;
		file->own_end = builtins.end;
		*globals = symbols[SMI_SHIFT].address;
	}
	return true;
}
