#include "runtimes/dotnet/ready_to_run.h"

#include "base/cursor.h"

#define SIGNATURE 0x00525452
#define MAX_SECTIONS 64
#define MAX_SECTION_SIZE (8 * MIB)
#define MAX_TYPE_DEPTH 32
#define FUNCTION_SIZE 12
#define ARRAY_BLOCK 16

enum section {
	SECTION_FUNCTIONS = 102,
	SECTION_METHODS = 103,
	SECTION_GENERIC_METHODS = 109,
};

enum {
	METHOD_HAS_ARGUMENTS = 0x04,
	METHOD_BY_SLOT = 0x08,
	METHOD_BY_REFERENCE = 0x10,
	METHOD_IS_CONSTRAINED = 0x20,
	METHOD_HAS_OWNER = 0x40,
	METHOD_IN_OTHER_MODULE = 0x80,
};

enum element {
	ELEMENT_POINTER = 0x0f,
	ELEMENT_REFERENCE = 0x10,
	ELEMENT_VALUE = 0x11,
	ELEMENT_CLASS = 0x12,
	ELEMENT_VARIABLE = 0x13,
	ELEMENT_ARRAY = 0x14,
	ELEMENT_GENERIC = 0x15,
	ELEMENT_FUNCTION = 0x1b,
	ELEMENT_VECTOR = 0x1d,
	ELEMENT_METHOD_VARIABLE = 0x1e,
	ELEMENT_NAMED_VARIABLE = 0x3b,
	ELEMENT_NATIVE_VALUE = 0x3d,
	ELEMENT_OTHER_MODULE = 0x3f,
};

/* ---- Numbers and signatures ---- */

/* Its lowest bits say how many bytes it has. */
static uint32_t read_native(struct cursor *c, bool is_signed)
{
	uint32_t first = cursor_u8(c), more = __builtin_ctz(~first);

	if (more >= 4)
		return cursor_u32(c);

	uint32_t bits = 7 * (more + 1),
		 value = (first | (uint32_t)cursor_uint(c, more) << 8) >> (more + 1);

	return is_signed && value >> (bits - 1) ? value - (1U << bits) : value;
}

/* Its highest bits do. */
static uint32_t read_compressed(struct cursor *c)
{
	uint32_t number = cursor_u8(c);
	size_t more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;

	for (number &= more ? 0x3f : 0x7f; more--;)
		number = number << 8 | cursor_u8(c);
	return number;
}

static void skip_numbers(struct cursor *c)
{
	for (uint32_t count = read_compressed(c); count && !c->failed; count--)
		read_compressed(c);
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void skip_types(struct cursor *c, uint32_t count, size_t depth)
{
	if (depth == MAX_TYPE_DEPTH)
		cursor_fail(c);
	for (; count && !c->failed; count--) {
		uint8_t element = cursor_u8(c);

		switch (element) {
		case ELEMENT_VALUE:
		case ELEMENT_CLASS:
		case ELEMENT_VARIABLE:
		case ELEMENT_METHOD_VARIABLE:
		case ELEMENT_NAMED_VARIABLE:
			read_compressed(c);
			break;
		case ELEMENT_OTHER_MODULE:
			read_compressed(c);
			__attribute__((fallthrough));
		case ELEMENT_POINTER:
		case ELEMENT_REFERENCE:
		case ELEMENT_VECTOR:
		case ELEMENT_NATIVE_VALUE:
			skip_types(c, 1, depth + 1);
			break;
		case ELEMENT_ARRAY:
			skip_types(c, 1, depth + 1);
			if (read_compressed(c)) {
				skip_numbers(c);
				skip_numbers(c);
			}
			break;
		case ELEMENT_GENERIC:
			skip_types(c, 1, depth + 1);
			skip_types(c, read_compressed(c), depth + 1);
			break;
		case ELEMENT_FUNCTION:
			cursor_u8(c);
			skip_types(c, read_compressed(c) + 1, depth + 1);
			break;
		default:
			break;
		}
	}
}

/* The row of the method that a signature instantiates, if that is the image's own. */
static uint32_t read_signature(struct cursor *c)
{
	uint32_t flags = read_compressed(c);
	bool is_own = !(flags & (METHOD_BY_SLOT | METHOD_BY_REFERENCE | METHOD_IN_OTHER_MODULE));

	if (flags & METHOD_IN_OTHER_MODULE)
		read_compressed(c);
	if (flags & METHOD_HAS_OWNER) {
		struct cursor owner = *c;

		is_own &= cursor_u8(&owner) != ELEMENT_OTHER_MODULE;
		skip_types(c, 1, 0);
	}

	uint32_t row = read_compressed(c);

	if (flags & METHOD_HAS_ARGUMENTS)
		skip_types(c, read_compressed(c), 0);
	skip_types(c, !!(flags & METHOD_IS_CONSTRAINED), 0);
	return is_own ? row : 0;
}

/* ---- Entry points ---- */

static void add_method(struct ready_to_run *code, struct cursor entry, uint32_t row)
{
	uint32_t id = read_native(&entry, false);

	if (!entry.failed)
		vec_push(&code->methods, (struct compiled_method){ id >> (1 + (id & 1)), row });
}

/* Each block of a sparse array is a binary tree. Fails the cursor if it lacks the element. */
static struct cursor find_element(struct cursor node, uint32_t index)
{
	for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
		uint64_t at = node.at;
		uint32_t branches = read_native(&node, false);

		if ((index & bit) && (branches & 2)) {
			node = cursor_at(&node, at + (branches >> 2));
		} else if ((index & bit) || !(branches & 1)) {
			/* With no branch, it holds one element. */
			if (branches != (index % ARRAY_BLOCK) << 2)
				cursor_fail(&node);
			break;
		}
	}
	return node;
}

static void read_methods(struct ready_to_run *code, struct cursor array)
{
	uint32_t head = read_native(&array, false), size = 1 << MIN(head & 3, 2);

	for (uint32_t index = 0; index < head >> 2; index++) {
		struct cursor block =
			cursor_at(&array, array.at + index / ARRAY_BLOCK * (uint64_t)size);
		uint64_t offset = cursor_uint(&block, size);

		if (block.failed)
			return;
		add_method(code, find_element(cursor_at(&array, array.at + offset), index),
			   index + 1);
	}
}

/* A hash table: where each bucket starts, and then their entries, a byte and a distance each. */
static void read_generic_methods(struct ready_to_run *code, struct cursor table)
{
	uint8_t head = cursor_u8(&table);
	size_t size = 1 << MIN(head & 3, 2);
	struct cursor last = cursor_at(&table, 1 + (size << MIN(head >> 2, 31)));
	uint64_t end = 1 + cursor_uint(&last, size);
	struct cursor entries = cursor_at(&table, 1 + cursor_uint(&table, size));

	/* A signature that no compiler wrote could take the whole section, for each entry. */
	for (size_t budget = 16 * table.size; entries.at < end && !entries.failed;) {
		cursor_u8(&entries);

		uint64_t from = entries.at;
		struct cursor method =
			cursor_at(&table, from + (int32_t)read_native(&entries, true));
		uint64_t start = method.at;
		uint32_t row = read_signature(&method);

		if (method.at - start > budget)
			return;
		budget -= method.at - start;
		add_method(code, method, row);
	}
}

void ready_to_run_read(struct ready_to_run *code, const struct image *image)
{
	struct process_memory *memory = image->memory;
	uint64_t entry = image->ready_to_run + 16;
	size_t count = MIN(memory_number(memory, image->ready_to_run + 12, 4), MAX_SECTIONS);

	*code = (struct ready_to_run){};
	if (memory_number(memory, image->ready_to_run, 4) != SIGNATURE)
		return;
	for (; count--; entry += 12) {
		uint64_t type = memory_number(memory, entry, 4),
			 size = memory_number(memory, entry + 8, 4);
		uint64_t address = image->base + memory_number(memory, entry + 4, 4);

		if (type == SECTION_FUNCTIONS) {
			code->functions = address;
			code->function_count = size / FUNCTION_SIZE;
		} else if (type == SECTION_METHODS || type == SECTION_GENERIC_METHODS) {
			scoped_free void *bytes = mem_zalloc(MIN(size, MAX_SECTION_SIZE) + 1);

			/* With some entry points missing, their code would count for the method
			 * before. */
			if (size > MAX_SECTION_SIZE ||
			    !process_memory_read(memory, address, bytes, size)) {
				vec_free(&code->methods);
				return;
			}
			(type == SECTION_METHODS ? read_methods : read_generic_methods)(
				code, cursor_over(bytes, size));
		}
	}
	vec_sort(&code->methods, vec_compare_first_u64);
}

uint32_t ready_to_run_find(const struct ready_to_run *code, const struct image *image,
			   uint64_t address, uint64_t *start, uint64_t *end)
{
	uint64_t low = 0, high = code->function_count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (image->base + memory_number(image->memory,
						code->functions + middle * FUNCTION_SIZE, 4) <=
		    address)
			low = middle + 1;
		else
			high = middle;
	}

	uint64_t function = code->functions + (low - 1) * FUNCTION_SIZE;
	size_t rank = low ? vec_rank(&code->methods, low - 1) : 0;

	*start = image->base + memory_number(image->memory, function, 4);
	*end = image->base + memory_number(image->memory, function + 4, 4);
	return rank && address < *end ? code->methods.items[rank - 1].row : 0;
}
