/* Names for PLT stubs: each jumps through a GOT slot, whose relocation names the function. */
#pragma once

#include "elf/symtab.h"

/* Adds to a finished table, which names the resolvers of IFUNCs. Finish it again afterwards. */
void plt_add_symbols(struct symtab *symtab, const struct elf_file *file);

/* Calls `visit` for the stub and for the slot of each function that is in another file. */
void plt_visit_imports(const struct elf_file *file,
		       void (*visit)(void *data, uint64_t address, const char *name), void *data);

/* The relocations of `section` that may be a stub's: all but the long run of relative ones. */
struct cursor plt_relocations(const struct elf_file *file, const struct elf_section *section);
