/* Rows for the code of a file that no unwind data covers. */
#pragma once

#include "elf/cfi.h"
#include "elf/flow.h"
#include "elf/go_table.h"

/* A shorter gap is taken for padding, and its bytes are never read. */
#define MIN_GAP_SIZE 24

struct gap {
	uint64_t start, end;
};

/* It borrows all three. The analysis is kept from one gap to the next. */
struct gaps {
	struct code_source source;
	const struct elf_file *file;
	const struct cfi *cfi;
	const struct go_table *go;
	bool infers;	 /* unless this is set, what could be analysed gets RULE_GAP */
	struct gap last; /* that code was read from */
	struct flow *flow;
	struct map never_returning; /* imports, by the addresses of their stubs and slots */
	bool has_imports;
};

#define scoped_gaps scoped(gaps_deinit) struct gaps

void gaps_init(struct gaps *gaps, const struct elf_file *file, const struct cfi *cfi,
	       const struct go_table *go);
void gaps_deinit(struct gaps *gaps);

/* The range must have no unwind data. */
void gaps_add_rows(struct gaps *gaps, uint64_t start, uint64_t end, struct rows *rows);

/* .plt and its relatives. */
bool elf_section_is_plt(const struct elf_section *section);
