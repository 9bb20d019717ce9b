#include "runtimes/hotspot/hotspot.h"

#include <string.h>

#define MAX_ENTRIES 8192

/* The layouts of the two tables' entries, which have not changed since JDK 6. */
struct struct_entry {
	uint64_t type, field, field_type, is_static, offset, address;
};

struct type_entry {
	uint64_t type, superclass, kind[2], size;
};

struct flag_table {
	uint64_t start, count, stride, name_at, value_at;
};

static uint64_t word_at(struct process_memory *jvm, uint64_t address)
{
	uint64_t word;

	return process_memory_read(jvm, address, &word, sizeof(word)) ? word : 0;
}

static bool text_is(struct process_memory *jvm, uint64_t address, const char *expected)
{
	char text[32];

	return process_memory_read(jvm, address, text, strlen(expected) + 1) &&
	       !memcmp(text, expected, strlen(expected) + 1);
}

static bool is_flag_type(struct process_memory *jvm, uint64_t name)
{
	return text_is(jvm, name, "JVMFlag") || text_is(jvm, name, "Flag");
}

static void find_table(struct process_memory *jvm, uint64_t structs, uint64_t types,
		       struct flag_table *table)
{
	struct struct_entry field;
	struct type_entry type;

	for (size_t i = 0;
	     i < MAX_ENTRIES &&
	     process_memory_read(jvm, structs + i * sizeof(field), &field, sizeof(field)) &&
	     field.type;
	     i++) {
		if (!is_flag_type(jvm, field.type))
			continue;
		if (text_is(jvm, field.field, "flags"))
			table->start = word_at(jvm, field.address);
		else if (text_is(jvm, field.field, "numFlags"))
			table->count = word_at(jvm, field.address);
		else if (text_is(jvm, field.field, "_name"))
			table->name_at = field.offset;
		else if (text_is(jvm, field.field, "_addr"))
			table->value_at = field.offset;
	}
	for (size_t i = 0;
	     i < MAX_ENTRIES &&
	     process_memory_read(jvm, types + i * sizeof(type), &type, sizeof(type)) && type.type;
	     i++)
		if (is_flag_type(jvm, type.type))
			table->stride = type.size;
}

/* 0 or 1; or -1 if there is no such flag. */
static int read_flag(struct process_memory *jvm, const struct flag_table *table, const char *name)
{
	uint8_t value;

	for (uint64_t i = 0; i < table->count && i < MAX_ENTRIES; i++) {
		uint64_t flag = table->start + i * table->stride;

		if (text_is(jvm, word_at(jvm, flag + table->name_at), name))
			return process_memory_read(jvm, word_at(jvm, flag + table->value_at),
						   &value, 1)
				       ? !!value
				       : -1;
	}
	return -1;
}

bool hotspot_read_flags(struct process_memory *jvm, uint64_t structs, uint64_t types,
			struct hotspot_flags *flags)
{
	struct flag_table table = {};

	find_table(jvm, word_at(jvm, structs), word_at(jvm, types), &table);

	int refuses = read_flag(jvm, &table, "DisableAttachMechanism");

	flags->allows_attach = !refuses;
	flags->keeps_frame_pointers = read_flag(jvm, &table, "PreserveFramePointer") > 0;
	return refuses >= 0;
}
