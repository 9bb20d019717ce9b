/* What the files of this folder share. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime python_runtime;

bool python_detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals);

/*
 * Before 3.11 a code object has only its bare name. This replaces `qualified` with the name that
 * later versions give it. False if the source does not define that name at that line.
 */
bool python_qualify(const char *source, const char *name, uint64_t line, struct buffer *qualified);
