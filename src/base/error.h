/*
 * The one error convention: a function that can fail takes a struct error last, fills it in and
 * returns -1 or NULL. Callers pass it upward, and it is printed once, at the top.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
	int code; /* errno, or 0 where no system call failed */
	char text[2048];
};

printf_like(3, 4) void error_format(struct error *err, int code, const char *format, ...);

/* Adds a line that says what to do about it. */
printf_like(2, 3) void error_hint(struct error *err, const char *format, ...);

#define error_set(err, ...) (error_format(err, 0, __VA_ARGS__), -1)
#define error_set_null(err, ...) (error_format(err, 0, __VA_ARGS__), NULL)
#define error_errno(err, ...) (error_format(err, errno, __VA_ARGS__), -1)
#define error_errno_null(err, ...) (error_format(err, errno, __VA_ARGS__), NULL)
