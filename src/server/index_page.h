#pragma once

#include <stdio.h>

#include "profile/table.h"

/* A page with no script that lists the table's rows, and links to their profiles. */
void index_page_write(const struct table *table, const char *subject, FILE *out);
