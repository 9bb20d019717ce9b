/* Allocation that does not fail: without memory, the process says so and exits. */
#pragma once

#include <stddef.h>

#include "base/macros.h"

#define never_null __attribute__((returns_nonnull, warn_unused_result))

never_null void *mem_zalloc(size_t size);
never_null void *mem_resize(void *old, size_t count, size_t size);
never_null void *mem_dup(const void *bytes, size_t size);
never_null char *mem_strndup(const char *text, size_t length);
never_null printf_like(1, 2) char *mem_printf(const char *format, ...);

/* For what a library has allocated. */
never_null void *mem_check(void *memory);

/* NULL gives NULL. */
char *mem_strdup(const char *text);

#define mem_new(type) ((type *)mem_zalloc(sizeof(type)))
