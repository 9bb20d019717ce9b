/*
 * The word before a method points to its header, and that says again where the method is. So a
 * method is found by looking back from an address, with none of the maps that each version changes.
 */
#include "runtimes/dotnet/jitted.h"

#define MAX_METHOD_SIZE (256 * KIB)
#define MAX_HANDLERS 4096
#define MAX_BOUNDS (1 << 20)
#define MODULE_WORDS 64
#define PAGE 4096
#define HEAP_HEADER 16
#define CODE_REPLACEMENT 0x5000458b48 /* mov rax, [rbp]; push rax */

enum {
	HEADER_DEBUG_INFO = 0,
	HEADER_METHOD = 24,
	HEADER_PART_COUNT = 32, /* the method's body and its handlers */
	HEADER_PARTS = 36,
	PART_END = 4,
	PART_UNWIND_DATA = 8, /* it follows the code */
	PART_SIZE = 12,
	METHOD_ROW = 0, /* the low bits. The others are in its chunk */
	METHOD_CHUNK_INDEX = 2,
	METHOD_KIND = 6,
	CHUNK_TYPE = 0,
	CHUNK_ROW = 18,
	CHUNK_SIZE = 24,
	TYPE_SLOT_FLAGS = 8,
	TYPE_VIRTUAL_COUNT = 12,
	TYPE_MODULE = 24,
	TYPE_CANONICAL = 40,
	TYPE_SLOTS = 48,
};

#define ROW_BITS 12
#define KIND_MASK 7
#define KIND_EMITTED 7

static uint64_t word_at(struct process_memory *memory, uint64_t address)
{
	return memory_number(memory, address, 8);
}

/* Parts count from the start of a heap of code, which is that of a page, or just after. */
static bool read_header(struct process_memory *memory, uint64_t start, struct jitted_method *method,
			uint64_t *header)
{
	*header = word_at(memory, start - 8);
	if (*header % 8 || *header >> 47 || !(*header >> 16))
		return false;

	uint64_t count = memory_number(memory, *header + HEADER_PART_COUNT, 4);
	uint64_t begin = memory_number(memory, *header + HEADER_PARTS, 4), heap = start - begin;
	uint64_t end = memory_number(memory, *header + HEADER_PARTS + PART_END, 4);
	uint64_t unwind_data = memory_number(memory, *header + HEADER_PARTS + PART_UNWIND_DATA, 4);
	uint64_t described = word_at(memory, *header + HEADER_METHOD);

	/* Code is full of pointers to other structures, and one must not pass for a header. */
	if (count - 1 >= MAX_HANDLERS || !begin || (heap % PAGE && heap % PAGE != HEAP_HEADER) ||
	    end - begin - 1 >= MAX_METHOD_SIZE || unwind_data - end >= MAX_METHOD_SIZE ||
	    unwind_data % 4 || described % 8 || !(described >> 16))
		return false;
	method->start = start;
	method->end = heap +
		      memory_number(memory,
				    *header + HEADER_PARTS + (count - 1) * PART_SIZE + PART_END, 4);
	return method->end > start;
}

/* In .NET 8 a generic type may live in an argument's module, and then has a slot for its own. */
static uint64_t module_in_8(struct process_memory *memory, uint64_t type)
{
	enum {
		IS_CANONICAL_MASK = 3,
		HAS_CANONICAL = 2,
		EARLIER_SLOTS = 0xf,
		HAS_OWN_MODULE = 0x10,
		FIXED_SLOTS = 2,
	};
	uint64_t canonical = word_at(memory, type + TYPE_CANONICAL);

	if ((canonical & IS_CANONICAL_MASK) == HAS_CANONICAL)
		type = canonical - HAS_CANONICAL;

	uint64_t flags = memory_number(memory, type + TYPE_SLOT_FLAGS, 2);
	uint64_t slot = __builtin_popcountll(flags & EARLIER_SLOTS);

	if (!(flags & HAS_OWN_MODULE))
		return word_at(memory, type + TYPE_MODULE);
	if (slot >= FIXED_SLOTS)
		slot += (memory_number(memory, type + TYPE_VIRTUAL_COUNT, 2) + 7) / 8;
	return word_at(memory, type + TYPE_SLOTS + 8 * slot);
}

static uint64_t find_image(struct process_memory *memory, unsigned int version, uint64_t type)
{
	enum {
		MODULE_ASSEMBLY = 272,
		ASSEMBLY_FILE = 8,
		FILE_FLAT_LAYOUT = 112,
		FILE_LOADED_LAYOUT = 120,
		LAYOUT_BASE = 8,
	};
	struct image image;

	if (version == 8) {
		uint64_t assembly = word_at(memory, module_in_8(memory, type) + MODULE_ASSEMBLY);
		uint64_t file = word_at(memory, assembly + ASSEMBLY_FILE);
		uint64_t layout = word_at(memory, file + FILE_LOADED_LAYOUT)
					  ?: word_at(memory, file + FILE_FLAT_LAYOUT);

		return word_at(memory, layout + LAYOUT_BASE);
	}

	/* Later modules have the base themselves, at an offset that varies. */
	uint64_t module = word_at(memory, type + TYPE_MODULE);

	for (size_t i = 0; i < MODULE_WORDS; i++) {
		uint64_t word = word_at(memory, module + 8 * i);

		if (word >> 16 && word % PAGE == 0 && image_open(&image, memory, word))
			return word;
	}
	return 0;
}

bool jitted_find(struct process_memory *memory, unsigned int version, uint64_t address,
		 struct jitted_method *method)
{
	uint64_t start = address & -4ULL, header = 0, word;

	*method = (struct jitted_method){};
	for (; !read_header(memory, start, method, &header); start -= 4)
		if (address - start > MAX_METHOD_SIZE ||
		    !process_memory_read(memory, start - 8, &word, 8))
			return false;
	if (address >= method->end)
		return false;

	uint64_t described = word_at(memory, header + HEADER_METHOD);
	uint64_t chunk = described - 8 * memory_number(memory, described + METHOD_CHUNK_INDEX, 1) -
			 CHUNK_SIZE;
	uint32_t low_mask = (1 << ROW_BITS) - 1;

	method->is_replacement = memory_number(memory, start, 5) == CODE_REPLACEMENT;
	method->debug_info = word_at(memory, header + HEADER_DEBUG_INFO);
	if ((memory_number(memory, described + METHOD_KIND, 1) & KIND_MASK) == KIND_EMITTED) {
		method->name = word_at(memory, described + (version == 8 ? 24 : 32));
		return true;
	}
	method->row = (memory_number(memory, chunk + CHUNK_ROW, 2) & low_mask) << ROW_BITS |
		      (memory_number(memory, described + METHOD_ROW, 2) & low_mask);
	method->image = find_image(memory, version, word_at(memory, chunk + CHUNK_TYPE));
	return true;
}

/* ---- From code to IL ---- */

struct bits {
	struct process_memory *memory;
	uint64_t address, used;
	bool failed;
};

static uint32_t read_bits(struct bits *bits, uint32_t count)
{
	uint64_t word = 0;

	bits->failed |= !process_memory_read(bits->memory, bits->address + bits->used / 8, &word,
					     (bits->used % 8 + count + 7) / 8);
	word >>= bits->used % 8;
	bits->used += count;
	return word & ((1ULL << count) - 1);
}

/* Three bits at a time, highest first, and a fourth that says whether more follow. */
static uint32_t read_nibbles(struct bits *bits)
{
	uint32_t number = 0, nibble = 8;

	for (size_t i = 0; i < 11 && (nibble & 8); i++) {
		nibble = read_bits(bits, 4);
		number = number << 3 | (nibble & 7);
	}
	return number;
}

static void skip_to_byte(struct bits *bits)
{
	bits->used = roundup(bits->used, 8);
}

/* Moves past what comes before the bounds. False if there are none. */
static bool find_bounds(struct bits *bits)
{
	enum {
		HAS_PATCHPOINTS = 1,
		HAS_RICH_INFO = 2,
		PATCHPOINTS_LOCAL_COUNT = 8,
		PATCHPOINTS_SIZE = 32,
	};
	uint8_t flags = memory_number(bits->memory, bits->address++, 1);

	if (flags & HAS_PATCHPOINTS)
		bits->address +=
			PATCHPOINTS_SIZE +
			4 * memory_number(bits->memory, bits->address + PATCHPOINTS_LOCAL_COUNT, 4);
	if (flags & HAS_RICH_INFO)
		bits->address += 4 + memory_number(bits->memory, bits->address, 4);

	uint32_t size = read_nibbles(bits);

	read_nibbles(bits);
	skip_to_byte(bits);
	return size && size != UINT32_MAX; /* that marks IL that a profiler has rewritten */
}

bool jitted_find_il(struct process_memory *memory, unsigned int version, uint64_t address,
		    struct jitted_method *method, uint32_t *il_offset)
{
	enum {
		SPECIAL_OFFSETS = 3 /* of prologues, epilogues, and code that stands for no IL */
	};
	struct bits bits = { memory, .address = method->debug_info };

	if (!method->debug_info || !find_bounds(&bits))
		return false;

	uint32_t count = read_nibbles(&bits);
	bool is_packed = version >= 10;
	uint32_t code_bits = is_packed ? read_nibbles(&bits) % 32 + 1 : 0;
	uint32_t il_bits = is_packed ? read_nibbles(&bits) % 32 + 1 : 0;

	if (is_packed)
		skip_to_byte(&bits);
	*il_offset = 0;
	for (uint64_t at = method->start; count && count < MAX_BOUNDS; count--) {
		bits.used += is_packed ? 2 : 0;
		at += is_packed ? read_bits(&bits, code_bits) : read_nibbles(&bits);

		uint32_t il = is_packed ? read_bits(&bits, il_bits) : read_nibbles(&bits);

		if (!is_packed)
			read_nibbles(&bits);
		if (bits.failed)
			return false;
		if (at > address) {
			method->end = MIN(at, method->end);
			break;
		}
		method->start = at;
		*il_offset = il >= SPECIAL_OFFSETS ? il - SPECIAL_OFFSETS : *il_offset;
	}
	return true;
}
