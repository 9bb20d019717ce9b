/* The tables of ECMA-335, which assemblies and portable PDBs both have. */
#pragma once

#include "runtimes/dotnet/image.h"

#define TABLES 64

enum table {
	TABLE_TYPE = 0x02,
	TABLE_METHOD = 0x06,
	TABLE_NESTED_TYPE = 0x29,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_LINES = 0x31,
};

struct metadata {
	struct process_memory *memory;
	uint64_t strings, blobs, pdb; /* the addresses of those streams, or 0 */
	uint8_t wide_heaps;
	uint32_t rows[TABLES];
	uint64_t tables[TABLES];
};

bool metadata_open(struct metadata *metadata, struct process_memory *memory, uint64_t root);

/* Rows count from 1, and columns from 0. It is 0 for a row that is not there. */
uint32_t metadata_cell(const struct metadata *metadata, enum table table, uint32_t row,
		       size_t column);

/* Reads a number of one, two or four bytes at *address, and moves past it. */
uint32_t metadata_number(struct process_memory *memory, uint64_t *address);

/* Appends "Namespace.Type.Method", as a stack trace has it. False if there is no such row. */
bool metadata_add_method_name(const struct metadata *metadata, uint32_t row, struct buffer *name);
