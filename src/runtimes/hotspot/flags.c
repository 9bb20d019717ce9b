#include "runtimes/hotspot/hotspot.h"

#define MAX_FLAGS 8192

static uint64_t value_of(const vm_field_vec *fields, const char *names)
{
	const struct vm_field *field = hotspot_find_field(fields, names);

	return field ? field->value : 0;
}

static bool text_is(struct process_memory *jvm, uint64_t address, const char *expected)
{
	char text[32];

	return process_memory_read(jvm, address, text, strlen(expected) + 1) &&
	       !memcmp(text, expected, strlen(expected) + 1);
}

/* 0 or 1; or -1 if there is no such flag. */
static int read_flag(struct process_memory *jvm, const vm_field_vec *fields, const char *name)
{
	uint64_t flag = hotspot_word(jvm, value_of(fields, "JVMFlag::flags Flag::flags"));
	uint64_t count = hotspot_word(jvm, value_of(fields, "JVMFlag::numFlags Flag::numFlags"));
	uint64_t name_at = value_of(fields, "JVMFlag::_name Flag::_name");
	uint64_t value_at = value_of(fields, "JVMFlag::_addr Flag::_addr");
	uint64_t size = value_of(fields, "JVMFlag Flag");
	uint8_t value;

	for (uint64_t i = 0; i < count && i < MAX_FLAGS; i++, flag += size)
		if (text_is(jvm, hotspot_word(jvm, flag + name_at), name))
			return process_memory_read(jvm, hotspot_word(jvm, flag + value_at), &value,
						   1)
				       ? !!value
				       : -1;
	return -1;
}

bool hotspot_read_flags(struct process_memory *jvm, uint64_t structs, uint64_t types,
			struct hotspot_flags *flags)
{
	scoped_vec vm_field_vec fields = {};

	hotspot_read_tables(jvm, structs, types, &fields);

	int refuses = read_flag(jvm, &fields, "DisableAttachMechanism");

	flags->allows_attach = !refuses;
	flags->keeps_frame_pointers = read_flag(jvm, &fields, "PreserveFramePointer") > 0;
	return refuses >= 0;
}
