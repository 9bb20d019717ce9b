#pragma once

#include "elf/elf_file.h"

/* Both of these need the whole, original file. */

/* Whether any version of Go built it. */
bool go_is_in(const struct elf_file *file);

/* Finds Go's tables. All zero if there are none that can be read. */
struct go_location go_locate(const struct elf_file *file);
