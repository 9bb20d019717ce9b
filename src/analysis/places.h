/* Where each group's threads wait most while they have work to do. */
#pragma once

#include "profile/table.h"

/* Sets `waits_in` and its times in each row, if the table is of time. */
void places_add_to_table(struct table *table, const struct profile *profile,
			 const struct fold_style *style);
