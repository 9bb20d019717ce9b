/* In a parser: the tables in which a running JVM describes its own structures for debuggers. */
#pragma once

#include "base/vec.h"
#include "process/memory.h"

#define MAX_TABLE_NAME 96

struct vm_field {
	char name[MAX_TABLE_NAME]; /* TYPE::FIELD; or TYPE alone, with its size */
	uint64_t value;		   /* the offset, or the address of a static one */
	uint8_t size;		   /* of a number or a pointer */
	bool is_signed;
};

typedef VEC(struct vm_field) vm_field_vec;

/* From the addresses of gHotSpotVMStructs and gHotSpotVMTypes. */
void hotspot_read_tables(struct process_memory *jvm, uint64_t structs, uint64_t types,
			 vm_field_vec *fields);

/* The first of these names that is there, or NULL. They are separated by spaces. */
const struct vm_field *hotspot_find_field(const vm_field_vec *fields, const char *names);

/* 0 if it cannot be read. */
uint64_t hotspot_word(struct process_memory *jvm, uint64_t address);
