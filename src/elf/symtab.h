/* Function names from ELF symbol tables and PLT stubs. */
#pragma once

#include "elf/elf_file.h"

struct symbol {
	uint64_t start, end;
	const char *name; /* borrowed from the file; it may end in "@VERSION" */
	uint32_t rank;	  /* among aliases the lowest wins, and then the plainest name */
	bool sized;	  /* if not, `end` is only a bound */
	bool is_plt;
};

struct symtab {
	VEC(struct symbol) symbols;
};

/* Add every file that speaks of the same code, then finish, then look up. */
void symtab_add_file(struct symtab *symtab, const struct elf_file *file);
void symtab_finish(struct symtab *symtab);
void symtab_deinit(struct symtab *symtab);

/* The symbol that contains `address`, never merely the nearest; or NULL. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);
