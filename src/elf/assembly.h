/*
 * Makes sections of bytes that lie elsewhere, so that libelf and libdw can read them. Nothing is
 * copied or written.
 */
#pragma once

#include "elf/elf_file.h"

/* Gives a file with no sections a new `elf`, with the header of `like`. */
bool assembly_begin(struct elf_file *file, const struct elf_file *like);

/*
 * The header's name and size are filled in. `name` and `bytes` are borrowed. Returns the section's
 * index, or 0 if there are no bytes or there is no room: 30 sections fit.
 */
size_t assembly_add(struct elf_file *file, const char *name, GElf_Shdr header, struct cursor bytes);

void assembly_shorten(struct elf_section *section, size_t size);
