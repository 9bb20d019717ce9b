#pragma once

#include <sys/param.h> /* roundup */

/* Unlike the C library's, these evaluate each argument once, and as one type. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)

#define PICK(a, op, b, n) PICK_NAMED(a, op, b, n)
#define PICK_NAMED(a, op, b, n)                                                                    \
	({                                                                                         \
		__typeof__((a) + (b)) left_##n = (a), right_##n = (b);                             \
		left_##n op right_##n ? left_##n : right_##n;                                      \
	})

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define STRINGIFY(macro) STRINGIFY_TEXT(macro)
#define STRINGIFY_TEXT(text) #text

#define KIB 1024UL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define printf_like(string, first) __attribute__((format(printf, string, first)))
