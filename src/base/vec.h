/* A typed, growing array. Zeroed is empty. Growing moves the items. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/mem.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* For a local vector of any type: its items are its first member. */
#define scoped_vec scoped(cleanup_free)

/* Most buffers hold a name or a short message, and then take one allocation. */
#define vec_least_growth(vec) (sizeof(*(vec)->items) == 1 ? 56 : 4)

#define vec_reserve(vec, more)                                                                     \
	do {                                                                                       \
		size_t wanted_ = (vec)->count + (more);                                            \
		if (wanted_ > (vec)->capacity || !(vec)->items) {                                  \
			(vec)->capacity =                                                          \
				MAX(wanted_, 2 * (vec)->capacity + vec_least_growth(vec));         \
			(vec)->items =                                                             \
				mem_resize((vec)->items, (vec)->capacity, sizeof(*(vec)->items));  \
		}                                                                                  \
	} while (0)

#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) item_ = __VA_ARGS__;                                     \
		vec_reserve(vec, 1);                                                               \
		(vec)->items[(vec)->count++] = item_;                                              \
	} while (0)

#define vec_append(vec, source, n)                                                                 \
	do {                                                                                       \
		size_t n_ = (n);                                                                   \
		if (n_) {                                                                          \
			vec_reserve(vec, n_);                                                      \
			memcpy((vec)->items + (vec)->count, source, n_ * sizeof(*(vec)->items));   \
			(vec)->count += n_;                                                        \
		}                                                                                  \
	} while (0)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

/* Moves the last item into the hole. */
#define vec_remove_unordered(vec, i) ((vec)->items[i] = (vec)->items[--(vec)->count])

#define vec_sort(vec, compare)                                                                     \
	do {                                                                                       \
		if ((vec)->count)                                                                  \
			qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare);         \
	} while (0)

#define vec_free(vec)                                                                              \
	do {                                                                                       \
		free(take_ptr((vec)->items));                                                      \
		(vec)->count = (vec)->capacity = 0;                                                \
	} while (0)

/* `item` points at each item in turn. The loop must not grow the vector. */
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     item && item < (vec)->items + (vec)->count; item++)

/* Keeps the items for which `condition` holds, in order. `item` is as in vec_for_each(). */
#define vec_keep_if(item, vec, condition)                                                          \
	do {                                                                                       \
		size_t kept_ = 0;                                                                  \
		vec_for_each(item, vec)                                                            \
			if (condition)                                                             \
				(vec)->items[kept_++] = *item;                                     \
		(vec)->count = kept_;                                                              \
	} while (0)

/* In a vector sorted by its items' first member, a uint64_t: how many start at or below `key`. */
#define vec_rank(vec, key) vec_rank_bytes((vec)->items, (vec)->count, sizeof(*(vec)->items), key)

static inline size_t vec_rank_bytes(const void *items, size_t count, size_t size, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* The order that vec_rank() needs. */
static inline int vec_compare_first_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

typedef VEC(const char *) string_vec;
typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(int) fd_vec;

static inline void fd_vec_close(fd_vec *fds)
{
	vec_for_each(fd, fds)
		fd_close(fd);
	vec_free(fds);
}
