#pragma once

#include "elf/go_table.h"
#include "elf/rows.h"

/* Adds the rows of the Go functions in the window. */
void go_add_rows(const struct go_table *table, struct rows *rows);
