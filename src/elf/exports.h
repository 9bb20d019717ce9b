/* Looks up the symbols and the code by which a language runtime is recognised. */
#pragma once

#include "elf/elf_file.h"

struct wanted_symbol {
	const char *name;
	uint64_t address; /* 0 if the file does not define it */
	uint64_t size;
};

/* If the file lacks the first, the others are not looked for. */
void exports_find(const struct elf_file *file, struct wanted_symbol *wanted, size_t count);

/* The same, among the symbols that stripping removes. */
void exports_find_hidden(const struct elf_file *file, struct wanted_symbol *wanted, size_t count);

struct file_range {
	uint64_t start, end;
};

/* The offsets of the most code that lies between two functions with unwind data. */
struct file_range exports_largest_gap(const struct elf_file *file);
