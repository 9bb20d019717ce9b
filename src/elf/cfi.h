/* DWARF call frame information: an index of the functions in .eh_frame and .debug_frame. */
#pragma once

#include "elf/elf_file.h"

struct cfi_section {
	struct cursor bytes;
	uint64_t address; /* where it is loaded; for pc-relative pointers */
	unsigned int pointer_size;
	bool is_eh_frame;
};

struct cfi_function {
	uint64_t start, end;
	uint32_t position; /* of its FDE */
	uint32_t section;
};

struct cfi {
	struct cfi_section sections[2];
	VEC(struct cfi_function) functions; /* sorted, and no two overlap */
};

/* An FDE with its CIE. */
struct cfi_entry {
	uint64_t start, end;
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_column;
	uint8_t encoding;
	bool is_signal;
	struct cursor initial, program;
};

/* `cfi` borrows from `file`. A Go program's .debug_frame says less than its own tables do. */
void cfi_init(struct cfi *cfi, const struct elf_file *file, bool with_debug_frame);
void cfi_deinit(struct cfi *cfi);

/* The function that holds `address`, or else the next one, or NULL. */
const struct cfi_function *cfi_function_from(const struct cfi *cfi, uint64_t address);

bool cfi_read_entry(const struct cfi_section *section, size_t position, struct cfi_entry *entry);
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *c, uint8_t encoding);
