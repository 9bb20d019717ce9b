/* Recognises a language runtime in a file, and says where its structures are. */
#pragma once

#include "elf/elf_file.h"

/* Leaves info->interpreter zeroed for any other file. */
void interpreter_detect(const struct elf_file *file, struct object_info *info);

/* For each runtime's detector. */
struct wanted_symbol {
	const char *name;
	uint64_t address; /* 0 if the file does not define it */
};

/* Without the first, it looks for none. */
void interpreter_find_symbols(const struct elf_file *file, struct wanted_symbol *wanted,
			      size_t count);

/* A detector returns the address that the walk starts from, or 0 if there is to be none. */
uint64_t python_detect(const struct elf_file *file, struct interpreter *interpreter);
