#pragma once

#include "object/go_table.h"
#include "object/rows.h"

/* Adds the rows of the Go functions in the window. */
void go_add_rows(const struct go_table *table, struct rows *rows);
