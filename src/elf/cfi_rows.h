#pragma once

#include "elf/cfi.h"
#include "elf/rows.h"

/* Runs a function's call frame program, and adds a row wherever the rule changes. */
void cfi_add_rows(const struct cfi *cfi, const struct cfi_function *function, struct rows *rows);
