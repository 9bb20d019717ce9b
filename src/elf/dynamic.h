/*
 * A file runs without section headers, and sstrip or `llvm-objcopy --strip-sections` removes them.
 * The loader's own tables still lead to the exported symbols, the relocations and the PLT.
 */
#pragma once

#include "elf/elf_file.h"

/*
 * Adds those as sections to a file that is being assembled, with its notes. All bytes that it reads
 * lie in a section, so a snapshot of the sections gives the same ones again.
 */
void dynamic_add_sections(struct elf_file *file);
