/*
 * The first look at a file. It may be rewritten or removed at any moment, so the parts that rows
 * and names will need are copied now, to the same offsets in a sparse snapshot. That is an ELF file
 * too, and once it exists the original can be closed.
 */
#pragma once

#include <stdbool.h>

#include "elf/info.h"

/* `snapshot` is an empty file of the same size, or -1 to make no copy. */
void inspect_file(int fd, int snapshot, bool with_crc, struct object_info *info);

/* Only info->interpreter, which takes a moment however large the file is. */
void inspect_interpreter(int fd, struct object_info *info);

/* Makes an answer from the worker safe to use. */
void inspect_sanitise(struct object_info *info);
