/* CPython's layouts. tests/oracles/python/layout.c checks them against each version's headers. */
#include "runtimes/memory_source.h"

#include "bpf/runtimes/python.h"
#include "elf/exports.h"
#include "runtimes/python/python.h"

#define RELEASE_CANDIDATE 0xc /* layouts are fixed from this level on */
#define FIRST_MINOR 8
#define FIRST_WITH_OFFSETS 13

#define EVERY_VERSION                                                                              \
	.thread_next = 8, .object_type = 8, .type_name = 24, .string_length = 16,                  \
	.string_state = 32, .kind_shift = 2, .bytes_length = 16, .bytes_data = 32

#define UNTIL_3_10                                                                                 \
	EVERY_VERSION, .interpreters = 32, .threads = 8, .thread_id = 176, .thread_frame = 24,     \
		       .frame_previous = 24, .frame_code = 32, .code_first_line = 40,              \
		       .code_file = 104, .code_name = 112, .code_lines = 120, .ascii_size = 48,    \
		       .compact_size = 72

#define FROM_3_11                                                                                  \
	EVERY_VERSION, .interpreters = 40, .thread_frame = 56, .has_c_frames = true,               \
		       .frame_position = 56, .code_file = 112, .code_name = 128, .code_lines = 136

static const struct python_layout layouts[FIRST_WITH_OFFSETS - FIRST_MINOR] = {
	{ UNTIL_3_10, .frame_position = 104, .position_unit = 1 },
	{ UNTIL_3_10, .frame_position = 104, .position_unit = 1 },
	{ UNTIL_3_10, .frame_position = 96, .position_unit = 2 },
	{ FROM_3_11, .threads = 16, .thread_id = 152, .c_frame_current = 8, .c_frame_previous = 16,
	  .entries = ENTRIES_FLAGGED, .frame_code = 32, .frame_previous = 48, .frame_mark = 68,
	  .code_first_line = 72, .code_instructions = 184, .ascii_size = 48, .compact_size = 72 },
	{ FROM_3_11, .threads = 72, .thread_id = 136, .entries = ENTRIES_OWN_FRAMES,
	  .frame_previous = 8, .frame_mark = 70, .code_first_line = 68, .code_instructions = 192,
	  .ascii_size = 40, .compact_size = 56 },
};

#define AT(member)                                                                                 \
	offsetof(struct python_layout, member), sizeof(((struct python_layout *)0)->member)

/* Which word of _Py_DebugOffsets has each offset, from 3.13 to 3.15. */
static const struct {
	size_t at, size;
	uint8_t words[3];
} published[] = {
	{ AT(interpreters), { 5, 5, 5 } },
	{ AT(interpreter_next), { 8, 8, 8 } },
	{ AT(threads), { 9, 9, 9 } },
	{ AT(thread_next), { 21, 24, 24 } },
	{ AT(thread_frame), { 23, 26, 26 } },
	{ AT(thread_id), { 24, 27, 30 } },
	{ AT(frame_previous), { 29, 32, 40 } },
	{ AT(frame_code), { 30, 33, 41 } },
	{ AT(frame_position), { 31, 34, 42 } },
	{ AT(frame_mark), { 33, 36, 44 } },
	{ AT(code_file), { 35, 40, 48 } },
	{ AT(code_name), { 37, 42, 50 } },
	{ AT(code_lines), { 38, 43, 51 } },
	{ AT(code_first_line), { 39, 44, 52 } },
	{ AT(code_instructions), { 43, 48, 56 } },
	{ AT(object_type), { 45, 51, 59 } },
	{ AT(type_name), { 47, 53, 61 } },
	{ AT(bytes_length), { 65, 75, 87 } },
	{ AT(bytes_data), { 66, 76, 88 } },
	{ AT(string_state), { 68, 78, 90 } },
	{ AT(string_length), { 69, 79, 91 } },
	{ AT(ascii_size), { 70, 80, 92 } },
};

/* They begin _PyRuntime, and are the same in the file as in memory. */
static bool read_published(struct cursor words, unsigned int minor, struct python_layout *layout)
{
	const char *cookie = cursor_bytes(&words, 8);
	size_t version = minor - FIRST_WITH_OFFSETS;

	if (!cookie || memcmp(cookie, "xdebugpy", 8) != 0 ||
	    version >= ARRAY_SIZE(published->words) || (uint8_t)(cursor_u64(&words) >> 16) != minor)
		return false;

	bool is_free_threaded = cursor_u64(&words);

	for (size_t i = 0; i < ARRAY_SIZE(published); i++) {
		struct cursor word = cursor_at(&words, 8UL * published[i].words[version]);
		uint64_t offset = cursor_u64(&word);

		if (word.failed || offset >> 8 * published[i].size)
			return false;
		memcpy((char *)layout + published[i].at, &offset, published[i].size);
	}
	layout->entries = ENTRIES_OWN_FRAMES;
	layout->compact_size = layout->ascii_size + 16;
	layout->kind_shift = is_free_threaded && minor >= 14 ? 8 : 2;
	return true;
}

/* The blocks that are read end with their last field. */
static void size_blocks(struct python_layout *layout)
{
	layout->frame_size = MAX(MAX(layout->frame_previous + 8, layout->frame_code + 8),
				 MAX(layout->frame_position + 8, layout->frame_mark + 1));
	layout->code_size = 8 + MAX(MAX(layout->code_name, layout->code_file), layout->code_lines);
}

enum {
	ANY_VERSION,
	RUNTIME,
	CODE_TYPE,
	VERSION_NUMBER,
	NEW_IN_3_8,
	NEW_IN_3_9,
	NEW_IN_3_10,
};

bool python_detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct python_layout *layout = python_layout_of(found);
	struct wanted_symbol symbols[] = {
		[RUNTIME] = { .name = "_PyRuntime" },
		[CODE_TYPE] = { .name = "PyCode_Type" },
		[VERSION_NUMBER] = { .name = "Py_Version" }, /* from 3.11 */
		[ANY_VERSION] = { .name = "PyEval_EvalCode" },
		[NEW_IN_3_8] = { .name = "PyCode_NewWithPosOnlyArgs" },
		[NEW_IN_3_9] = { .name = "PyFrame_GetCode" },
		[NEW_IN_3_10] = { .name = "Py_NewRef" },
	};

	exports_find(file, symbols, ARRAY_SIZE(symbols));
	if (!symbols[ANY_VERSION].address)
		return false;

	struct cursor number = elf_file_at(file, symbols[VERSION_NUMBER].address);
	uint32_t version = symbols[VERSION_NUMBER].address ? cursor_u32(&number) : 0;
	uint64_t runtime = symbols[RUNTIME].address;
	unsigned int minor = version			    ? (uint8_t)(version >> 16)
			     : symbols[NEW_IN_3_10].address ? 10
			     : symbols[NEW_IN_3_9].address  ? 9
			     : symbols[NEW_IN_3_8].address  ? 8
							    : 0;

	found->version = minor;
	if (!runtime || minor < FIRST_MINOR || file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    (version && (version >> 24 != 3 || (version >> 4 & 15) < RELEASE_CANDIDATE)))
		return true;
	if (minor < FIRST_WITH_OFFSETS)
		*layout = layouts[minor - FIRST_MINOR];
	else if (!read_published(elf_file_at(file, runtime), minor, layout))
		return true;
	size_blocks(layout);
	layout->code_type = (int32_t)(symbols[CODE_TYPE].address - runtime);
	*globals = runtime;
	return true;
}
