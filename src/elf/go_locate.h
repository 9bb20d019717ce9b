#pragma once

#include "elf/elf_file.h"

/* Finds a Go program's tables in the whole, original file. All zero if it is no Go program. */
struct go_location go_locate(const struct elf_file *file);
