/*
 * The first look at a file. It may be rewritten or removed at any moment, so the parts that rows
 * and names will need are copied now, to the same offsets in a sparse snapshot. That is an ELF file
 * too, and once it exists the original can be closed.
 */
#pragma once

#include <stdbool.h>

#include "elf/info.h"

/* `snapshot` is an empty file of the same size, or -1 to make no copy. */
void inspect_file(int fd, int snapshot, struct object_info *info);

/* Finds the GNU build id note in a file's first page, which is all there is of one that is gone. */
void inspect_first_page(const void *page, size_t size, struct build_id *id);
