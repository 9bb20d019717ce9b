/* Where each group's threads wait most while they have work to do, or touched most of its memory.
 */
#pragma once

#include "profile/table.h"

/* Sets `place` and its amounts in each row, if the table is of time or of memory. */
void places_add_to_table(struct table *table, const struct profile *profile,
			 const struct fold_style *style);
