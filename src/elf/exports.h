/* Looks up the symbols and the code by which a language runtime is recognised. */
#pragma once

#include "bpf/abi/table.h"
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

/* The rest of the first string in the file that has this text; or "". */
const char *exports_text_after(const struct elf_file *file, const char *text);

struct file_range {
	uint64_t start, end;
};

/* The offsets of the function with unwind data that holds an address. Empty if there is none. */
struct file_range exports_function_at(const struct elf_file *file, uint64_t address);

/* The rule that covers most of the function that starts there: that of its finished frame. */
struct rule exports_usual_rule(const struct elf_file *file, uint64_t address);

/* The address that a function jumps to as its last act, or 0. */
uint64_t exports_tail_call(const struct elf_file *file, const struct wanted_symbol *function);

/* The first variable other than `known` that a function or its first callee uses; or 0. */
uint64_t exports_first_variable(const struct elf_file *file, uint64_t function, uint64_t known);

/* How many words of thread-local variables the file has, up to `most`. */
size_t exports_tls_words(const struct elf_file *file, size_t most);

/* The offsets of the most code that lies between two functions with unwind data. */
struct file_range exports_largest_gap(const struct elf_file *file);
