/* Rows for code that no unwind data covers, from the few shapes that can be recognised. */
#pragma once

#include "elf/elf_file.h"
#include "elf/rows.h"

/* A shorter gap is taken for padding, and its bytes are never read. */
#define MIN_GAP_SIZE 24

void gaps_add_rows(const struct elf_file *file, uint64_t start, uint64_t end, struct rows *rows);

/* .plt and its relatives. */
bool elf_section_is_plt(const struct elf_section *section);

/* Code that keeps frame pointers has a prologue at least this often. */
#define BYTES_PER_PROLOGUE 2048
