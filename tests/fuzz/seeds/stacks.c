/*
 * For each runtime whose frames lie on the native stack, a short stack that it can walk. tools/fuzz
 * makes a seed of each variable. The layouts are made up, to keep the structures small.
 */
#include "bpf/runtimes/erlang/layout.h"
#include "bpf/runtimes/hotspot/layout.h"
#include "bpf/runtimes/lua/layout.h"
#include "bpf/runtimes/node/layout.h"
#include "tests/fuzz/process_layout.h"

#define FIRST_WORD 0x200

#define SEED(layout_type, end)                                                                     \
	struct {                                                                                   \
		struct turn_start start;                                                           \
		union {                                                                            \
			layout_type layout;                                                        \
			char room[FIRST_WORD - sizeof(struct turn_start)];                         \
		};                                                                                 \
		uint64_t words[((end)-FIRST_WORD) / 8];                                            \
		char unused[7], last;                                                              \
	}

/* Every page has the same bytes. Each 256 of them are pointed to in a page of their own. */
#define FAR(offset) ((offset) + (offset) / 256 * PAGE)
#define POINTER(offset) (BASE + FAR(offset))
#define TAGGED(offset) (POINTER(offset) + 1)
#define AT(offset) [((offset)-FIRST_WORD) / 8]
#define HIGH(number) ((uint64_t)(number) << 32)
#define CALL 0xe8000000 /* the word before a return address */

/* clang-format off */
#define HOTSPOT_LAYOUT \
	.heaps = 0x200, .call_stub_return = 0x208, .java_heap = 0x210, \
	.heap_high = 8, .heap_segments = 16, .heap_segment_shift = 24, .blob_header = 56, \
	.name = { 0, 8 }, .size = { 8, 1 }, .frame_size = { 9, 1 }, .method = { 16, 8 }, \
	.parts = { [PART_STUBS].offset = { 8, 1 }, [PART_PCS].base = { 24, 8 }, \
	[PART_PCS_END].base = { 32, 8 }, [PART_SCOPES].base = { 40, 8 }, \
	[PART_METADATA].base = { 48, 8 } }, \
	.words = 8, .flags = 12, .code_size = 14, .name_index = 16, .bytecodes = 24, \
	.source_index = 16, .symbol_body = 2, \
	.has_thread_variables = 1, \
	.thread_variables = { 0x2c0, 0x2c8, 0x2d0, 0x2d8, 0x2e0, 0x2e8, 0x2f0, 0x2c0 },

/* The JVM's variables and its heap of code. */
#define HOTSPOT_GLOBALS \
	AT(0x200) = POINTER(0x218), POINTER(0x3f8), POINTER(0x200), \
	AT(0x218) = POINTER(0x300), POINTER(0x300) + 256, POINTER(0x238), 5,

/* A Method, its ConstMethod, their pool, its class and a symbol. */
#define HOTSPOT_METHOD \
	AT(0x500) = POINTER(0x508), \
	AT(0x508) = POINTER(0x528), 4 | HIGH(1 | 2 << 16), 1, 0x1109b100, \
	AT(0x528) = POINTER(0x540), POINTER(0x548), 1, \
	AT(0x540) = POINTER(0x548), 0x422f610003,

SEED(struct hotspot_layout, 0x600) hotspot = {
	.start = { FAR(0x340), { [REG_SP] = FAR(0x400), [REG_FP] = FAR(0x470) }, .version = 21 },
	.layout = { HOTSPOT_LAYOUT },
	.words = {
		HOTSPOT_GLOBALS
		HOTSPOT_METHOD
		AT(0x238) = 0x0100010003020100, /* the segments of three blobs */
		AT(0x240) = 0x00646f6874656d6e, 0x6572707265746e49, 0x62757473, /* their names */
		AT(0x260) = 0x30 | HIGH(1), 0, 0x48 | HIGH(4), 0, /* PcDescs */
		AT(0x280) = 0x0002010101010000, POINTER(0x500), /* scopes, and metadata */
		/* An nmethod, the interpreter and a stub: */
		AT(0x300) = POINTER(0x240), 0x80 | 2 << 8, POINTER(0x500), POINTER(0x260),
			POINTER(0x280), POINTER(0x280), POINTER(0x288), CALL,
		AT(0x380) = POINTER(0x248), 0x40, 0, CALL,
		AT(0x3c0) = POINTER(0x250), 0x40 | 2 << 8, 0, CALL, 0, 0, CALL,
		/* Their frames: */
		AT(0x400) = POINTER(0x470), POINTER(0x3a0),
		AT(0x458) = POINTER(0x500), 0, POINTER(0x480), POINTER(0x4a0), POINTER(0x3e0),
		AT(0x480) = POINTER(0x4a0), POINTER(0x3f8),
	},
	.last = (char)RAW_INPUT,
};

SEED(struct hotspot_layout, 0x600) virtual_thread = {
	.start = { FAR(0x330), { [REG_SP] = FAR(0x400) }, .version = 21 },
	.layout = { HOTSPOT_LAYOUT },
	.words = {
		HOTSPOT_GLOBALS
		HOTSPOT_METHOD
		AT(0x238) = 0x01000100, 0x62757473, 0x6e2065766974616e,
		AT(0x2c0) = 0, 8, 16, 20, 24, 32, POINTER(0x378),
		/* The barrier, and Continuation.enterSpecial: */
		AT(0x300) = POINTER(0x240), 0x40,
		AT(0x340) = POINTER(0x248), 0x40 | 6 << 8, POINTER(0x500),
		/* Its frame, the continuation, and a chunk with one frame: */
		AT(0x408) = POINTER(0x440), 0, 0, 0, POINTER(0x3f8),
		AT(0x440) = POINTER(0x460),
		AT(0x470) = 2 | HIGH(8), 8, 0, POINTER(0x378),
	},
	.last = (char)RAW_INPUT,
};

#define MAP(index) TAGGED(0x200 + 16 * (index))

SEED(struct v8_layout, 0x700) v8 = {
	.start = { FAR(0x528), { [REG_SP] = FAR(0x600), [REG_FP] = FAR(0x630) }, .is_in_file = 1 },
	.layout = {
		.shared_type = 200, .script_type = 201, .scope_type = 202, .bytecode_type = 203,
		.instructions_type = 204, .baseline_kind = 1, .entry_frame = 1,
		.construct_entry_frame = 2, .wasm_frame = 3,
		.shared_scope = 16, .shared_script = 24, .function_shared = 32, .scope_variables = 3,
		.bytecode_positions = 16, .bytecode_data = 24,
		.code_data = 8, .code_positions = 16, .code_flags = 24, .code_size = 28,
		.instructions = 32, .literals = 1, .outer_function = 2, .inlinings = 3,
		.position_flags = 1, .opcode_count = 4, .last_frame_opcode = 1,
		.operand_counts = { 3, 3, 2, 1 }, .bytecode_sizes = { 1, 1, 2 },
	},
	.words = {
		AT(0x208) = HIGH(200), 0, HIGH(201), 0, HIGH(202), 0, HIGH(203), 0, HIGH(204),
		AT(0x258) = HIGH(STRING_ONE_BYTE), 0, HIGH(STRING_ONE_BYTE | STRING_CONS),
		/* A SharedFunctionInfo that is its own closure, its script, scope and bytecode: */
		AT(0x300) = MAP(0), TAGGED(0x3b0), TAGGED(0x380), TAGGED(0x328), TAGGED(0x300),
		AT(0x328) = MAP(1), TAGGED(0x400), TAGGED(0x418),
		AT(0x380) = MAP(2), HIGH(1 << 12), 0, 0, TAGGED(0x400),
		AT(0x3b0) = MAP(3), HIGH(8), TAGGED(0x438), 0x02020202,
		/* Two strings, two tables of positions, and data for deoptimisation: */
		AT(0x400) = MAP(5), HIGH(2), 0x6261,
		AT(0x418) = MAP(6), HIGH(4), TAGGED(0x400), TAGGED(0x400),
		AT(0x438) = 0, HIGH(4), 0x04020402,
		AT(0x450) = 0, HIGH(6), 0x108080808400,
		AT(0x480) = 0, HIGH(16), TAGGED(0x438), TAGGED(0x4a0), TAGGED(0x300), TAGGED(0x4c0),
		AT(0x4b0) = TAGGED(0x300), 0, 0, 0, 4, 0,
		/* Code from TurboFan, from Maglev and from the baseline compiler: */
		AT(0x500) = MAP(4), TAGGED(0x480), TAGGED(0x450), 3 | HIGH(32),
		AT(0x540) = MAP(4), TAGGED(0x480), 0, 2 | HIGH(32),
		AT(0x580) = 1 | HIGH(1 | 1 << 4 | 1 << 7), 0, 0x0108,
		AT(0x5c0) = MAP(4), TAGGED(0x3b0), TAGGED(0x438), 1 | HIGH(32),
		/* Their frames, an interpreted one, and the one that C++ called: */
		AT(0x620) = TAGGED(0x300), TAGGED(0x300), POINTER(0x650), POINTER(0x568),
		AT(0x640) = TAGGED(0x300), TAGGED(0x300), POINTER(0x688), POINTER(0x5e8),
		AT(0x660) = HIGH(25), TAGGED(0x3b0), 0, TAGGED(0x300), TAGGED(0x300),
			POINTER(0x6c0), BASE + 16,
		AT(0x698) = HIGH(25), TAGGED(0x3b0), 0, TAGGED(0x300), TAGGED(0x300),
			POINTER(0x6d8), BASE + 16,
		AT(0x6d0) = 2, 0, BASE + 16,
	},
	.last = (char)RAW_INPUT,
};

SEED(struct luajit_layout, 0x700) luajit = {
	.start = { FAR(0x680), { [REG_SP] = FAR(0x600), [REG_14] = FAR(0x200),
				 [REG_DX] = FAR(0x320), [REG_BX] = FAR(0x470) }, .is_interrupted = 1 },
	.layout = { .trace_base = 8, .vm_state = 16, .traces = 24 },
	.words = {
		AT(0x200) = POINTER(0x240), POINTER(0x320), 1, POINTER(0x218), POINTER(0x500),
		/* The thread, a function, and the thread's stack: */
		AT(0x248) = TYPE_THREAD << 8,
		AT(0x240 + THREAD_BASE) = POINTER(0x320), 0, POINTER(0x380), POINTER(0x300),
		AT(0x240 + THREAD_C_FRAME) = POINTER(0x600),
		AT(0x2a8) = TYPE_FUNCTION << 8,
		AT(0x2a0 + FUNCTION_CODE) = POINTER(0x400 + PROTOTYPE_SIZE),
		AT(0x300) = POINTER(0x2a0), 16 | LINK_C, POINTER(0x2a0), POINTER(0x470),
		/* Its prototype, its bytecode, and the name of its chunk: */
		AT(0x408) = TYPE_PROTOTYPE << 8 | HIGH(4),
		AT(0x400 + PROTOTYPE_CHUNK) = POINTER(0x480), 7 | HIGH(3), POINTER(0x408),
		AT(0x400 + PROTOTYPE_SIZE) = OPCODE_FIRST_HEADER,
		AT(0x490) = HIGH(2), 0x6140,
		/* A trace with one snapshot, which has one inlined frame: */
		AT(0x508) = 1 << 16,
		AT(0x500 + TRACE_INSTRUCTIONS) = POINTER(0x590), 0, POINTER(0x560), POINTER(0x574),
		AT(0x550) = HIGH(64), POINTER(0x670),
		AT(0x560) = 0, 1 << 16, HIGH(3 << 24), POINTER(0x470) << 8 | 2,
		AT(0x598) = POINTER(0x470),
		AT(0x600 + C_FRAME_THREAD) = POINTER(0x240), POINTER(0x470),
	},
	.last = (char)RAW_INPUT,
};

SEED(struct beam_layout, 0x600) erlang = {
	.start = { FAR(0x3c0), { [REG_SP] = FAR(0x500) }, .is_interrupted = 1 },
	.layout = { .ranges = 0x200, .normal_exit = 0x210, .atom_table = 0x218 - ATOM_TABLE_PAGES,
		    .header_functions = 8 },
	.words = {
		AT(0x200) = POINTER(0x220), 1, 4, POINTER(0x230),
		AT(0x220) = POINTER(0x300), POINTER(0x3f8),
		/* The one atom: */
		AT(0x230) = POINTER(0x238), POINTER(0x240),
		AT(0x240 + ATOM_LENGTH) = 8, POINTER(0x268), 0x412e726978696c45,
		/* A module with one function, which allocates a frame and makes a call: */
		AT(0x300) = 1, POINTER(0x380), POINTER(0x3f0),
		AT(0x300 + HEADER_LINES) = POINTER(0x400),
		AT(0x3b8) = 0x08ec8348, 0, CALL,
		/* Its lines, and its file's name: */
		AT(0x400) = POINTER(0x430), 2, POINTER(0x438), POINTER(0x428), POINTER(0x430),
		AT(0x428) = POINTER(0x380), POINTER(0x440) + TAG_LIST, 7, 'a' << SMALL_SHIFT,
		AT(0x508) = POINTER(0x3d0), 4,
	},
	.last = (char)RAW_INPUT,
};
/* clang-format on */
