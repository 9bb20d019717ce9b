/* All that rows and names need to know of the machine. Each directory here has one machine's. */
#pragma once

#include "elf/elf_file.h"
#include "elf/rows.h"

#define COLUMNS (REGS + 1)

/* Where a register's value in the caller is. */
struct column {
	enum column_place {
		SAME,
		UNDEFINED,
		AT_CFA,
		AT_BP,
		IN_REGISTER,
		ELSEWHERE
	} where;
	int32_t value; /* an offset or a register */
};

/* Whether the file's code can be unwound on this machine. */
bool arch_owns(const struct elf_file *file);

/* The column of a register that DWARF gives by number, or COLUMNS. `word` is 8, or 4. */
unsigned int arch_column(uint64_t number, unsigned int word);

/* Completes a rule that has its CFA. False if it cannot say where the return address is. */
bool arch_set_saved(struct rule *rule, const struct column columns[COLUMNS], uint64_t return_column,
		    int word);

/* For a PLT section that has no unwind data. */
void arch_add_stub_rows(const struct elf_section *section, unsigned int word, struct rows *rows);

/* For Go code that is `depth` bytes into its frame. With `switched`, sp may be on another stack. */
struct rule arch_go_rule(int32_t depth, bool switched, unsigned int word);

/* Whether Go's stack-switching functions keep a frame pointer, given whether they have a frame. */
bool arch_go_keeps_frame(bool has_frame, bool since_1_20);

extern const struct plt_relocations {
	uint32_t jump_slot, global, indirect;
} arch_relocations;

/* The size of each of a PLT section's stubs, and where the first is. */
size_t arch_stub_size(const struct elf_section *section, size_t *first);

/* The slot that a stub would jump through if it were at the cursor; or 0. */
uint64_t arch_stub_slot(struct cursor code, uint64_t section_address);
