#pragma once

#include <stdio.h>

#include "profile/table.h"

/* A page with no script that lists the table's rows, and links to their profiles. */
void index_page_write(const struct table *table, const char *subject, FILE *out);

/* What stands in for a reply that is not ready. To be freed. */
char *index_page_of_progress(uint64_t done, uint64_t seconds);
