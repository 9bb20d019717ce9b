/* The list above a page's functions: processes by name, then by pid, and then one's threads. */
#pragma once

#include "view/top_page.h"

/* Appends nothing where there is no further to go. */
void top_tasks_write(struct page *page, const struct level *level, const struct table_row *row);
