#include "runtimes/hotspot/tables.h"

#include <stdio.h>

#include "base/text.h"

#define MAX_ENTRIES 8192 /* a JVM has under a thousand */

/* The layouts of the two tables' entries, which have not changed since JDK 6. */
struct struct_entry {
	uint64_t type, field, field_type;
	uint32_t is_static, unused;
	uint64_t offset, address;
};

struct type_entry {
	uint64_t type, superclass, kind[2], size;
};

struct name {
	char text[MAX_TABLE_NAME / 2 - 1];
};

uint64_t hotspot_word(struct process_memory *jvm, uint64_t address)
{
	uint64_t word;

	return process_memory_read(jvm, address, &word, sizeof(word)) ? word : 0;
}

static struct name name_at(struct process_memory *jvm, uint64_t address)
{
	struct name name = {};

	process_memory_read(jvm, address, name.text, sizeof(name.text) - 1);
	return name;
}

static uint8_t size_of(const char *type)
{
	if (text_ends_with(type, "*") || !strcmp(type, "address"))
		return 8;
	if (strstr(type, "16") || strstr(type, "short") || !strcmp(type, "u2"))
		return 2;
	return 4;
}

void hotspot_read_tables(struct process_memory *jvm, uint64_t structs, uint64_t types,
			 vm_field_vec *fields)
{
	struct struct_entry entry;
	struct type_entry type;

	for (uint64_t at = hotspot_word(jvm, structs);
	     fields->count < MAX_ENTRIES && process_memory_read(jvm, at, &entry, sizeof(entry)) &&
	     entry.type;
	     at += sizeof(entry)) {
		struct name field_type = name_at(jvm, entry.field_type);
		struct vm_field field = { .value = entry.is_static ? entry.address : entry.offset,
					  .size = size_of(field_type.text),
					  .is_signed = field_type.text[0] != 'u' };

		snprintf(field.name, sizeof(field.name), "%s::%s", name_at(jvm, entry.type).text,
			 name_at(jvm, entry.field).text);
		vec_push(fields, field);
	}
	for (uint64_t at = hotspot_word(jvm, types);
	     fields->count < MAX_ENTRIES && process_memory_read(jvm, at, &type, sizeof(type)) &&
	     type.type;
	     at += sizeof(type)) {
		struct vm_field field = { .value = type.size };

		snprintf(field.name, sizeof(field.name), "%s", name_at(jvm, type.type).text);
		vec_push(fields, field);
	}
}

const struct vm_field *hotspot_find_field(const vm_field_vec *fields, const char *names)
{
	for (size_t length; (length = strcspn(names, " ")); names += length + !!names[length])
		vec_for_each(field, fields)
			if (!strncmp(field->name, names, length) && !field->name[length])
				return field;
	return NULL;
}
