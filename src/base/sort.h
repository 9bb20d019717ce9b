#pragma once

#include <stddef.h>

/*
 * Sorts a vector by its items' first member, a uint64_t, and keeps equal ones in their order. It is
 * for a large file's functions, where qsort() would be half of the time that parsing takes.
 */
#define vec_sort_by_address(vec)                                                                   \
	sort_by_first_u64((vec)->items, (vec)->count, sizeof(*(vec)->items))

/* `size` is a multiple of 8. */
void sort_by_first_u64(void *items, size_t count, size_t size);
