#pragma once

#include "runtimes/runtime.h"

bool ruby_detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals);
