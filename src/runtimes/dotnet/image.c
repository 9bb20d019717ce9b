#include "runtimes/dotnet/image.h"

#define DOS_SIGNATURE 0x5a4d
#define PE_SIGNATURE 0x4550
#define PE32_PLUS 0x20b
#define METADATA_SIGNATURE 0x424a5342
#define CLI_HEADER_SIZE 72
#define MAX_SECTIONS 16
#define MAX_DEBUG_ENTRIES 16

enum {
	DOS_HEADERS = 0x3c,
	/* From the PE signature: */
	SECTION_COUNT = 6,
	TIME_STAMP = 8,
	OPTIONAL_SIZE = 20,
	OPTIONAL = 24,
	SECTION_SIZE = 40,
	DIRECTORY_DEBUG = 6,
	DIRECTORY_CLI = 14,
	CLI_METADATA = 8,
	CLI_NATIVE_HEADER = 64,
	DEBUG_ENTRY_SIZE = 28,
	DEBUG_TYPE = 12,
	DEBUG_DATA = 20,
	DEBUG_CODEVIEW = 2,
};

uint64_t memory_number(struct process_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return process_memory_read(memory, address, &number, size) ? number : 0;
}

void memory_add_string(struct process_memory *memory, uint64_t address, size_t most,
		       struct buffer *out)
{
	for (char c; most-- && (c = (char)memory_number(memory, address++, 1));)
		buffer_add(out, &c, 1);
}

static uint32_t read_u32(const struct image *image, uint64_t address)
{
	return memory_number(image->memory, address, 4);
}

/* 0 if it lies in no section. */
static uint64_t address_of(const struct image *image, uint32_t relative)
{
	uint64_t section = image->headers + OPTIONAL +
			   (uint16_t)read_u32(image, image->headers + OPTIONAL_SIZE);
	size_t count = MIN((uint16_t)read_u32(image, image->headers + SECTION_COUNT), MAX_SECTIONS);

	for (; relative && count--; section += SECTION_SIZE) {
		uint32_t into = relative - read_u32(image, section + 12);

		if (into < read_u32(image, section + 8))
			return image->base +
			       (image->is_flat ? read_u32(image, section + 20) + into : relative);
	}
	return 0;
}

/* The address of its two words: where it is, and its size. */
static uint64_t directory_entry(const struct image *image, size_t index)
{
	uint64_t optional = image->headers + OPTIONAL;

	return optional + ((uint16_t)read_u32(image, optional) == PE32_PLUS ? 112 : 96) + 8 * index;
}

static bool find_metadata(struct image *image, bool is_flat)
{
	image->is_flat = is_flat;

	uint64_t cli = address_of(image, read_u32(image, directory_entry(image, DIRECTORY_CLI)));

	if (read_u32(image, cli) != CLI_HEADER_SIZE)
		return false;
	image->metadata = address_of(image, read_u32(image, cli + CLI_METADATA));
	image->ready_to_run =
		is_flat ? 0 : address_of(image, read_u32(image, cli + CLI_NATIVE_HEADER));
	return read_u32(image, image->metadata) == METADATA_SIGNATURE;
}

bool image_open(struct image *image, struct process_memory *memory, uint64_t base)
{
	*image = (struct image){ .memory = memory, .base = base };
	if (memory_number(memory, base, 2) != DOS_SIGNATURE)
		return false;
	image->headers = base + read_u32(image, base + DOS_HEADERS);
	image->stamp = read_u32(image, image->headers + TIME_STAMP);
	return read_u32(image, image->headers) == PE_SIGNATURE &&
	       (find_metadata(image, false) || find_metadata(image, true));
}

bool image_pdb_guid(const struct image *image, uint8_t guid[PDB_GUID_SIZE])
{
	uint64_t directory = directory_entry(image, DIRECTORY_DEBUG);
	uint64_t entry = address_of(image, read_u32(image, directory));
	size_t count = MIN(read_u32(image, directory + 4) / DEBUG_ENTRY_SIZE, MAX_DEBUG_ENTRIES);

	for (; count--; entry += DEBUG_ENTRY_SIZE)
		if (read_u32(image, entry + DEBUG_TYPE) == DEBUG_CODEVIEW)
			return process_memory_read(
				image->memory,
				address_of(image, read_u32(image, entry + DEBUG_DATA)) + 4, guid,
				PDB_GUID_SIZE);
	return false;
}
