/* Messages to stderr. Their arguments may come from containers, so they are made printable. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

enum log_level {
	LOG_QUIET,
	LOG_NORMAL,
	LOG_VERBOSE,
};

void log_set_level(enum log_level level);
bool log_enabled(enum log_level level);

printf_like(2, 3) void log_at(enum log_level level, const char *format, ...);

#define log_error(...) log_at(LOG_QUIET, __VA_ARGS__)
#define log_warning(...) log_at(LOG_QUIET, "warning: " __VA_ARGS__)
#define log_note(...) log_at(LOG_NORMAL, __VA_ARGS__)
#define log_detail(...) log_at(LOG_VERBOSE, __VA_ARGS__)

/* A line that the next message replaces. Shown only on a terminal. */
printf_like(1, 2) void log_progress(const char *format, ...);
void log_progress_end(void);

/* Keeps messages back while a full-screen view owns the terminal. */
void log_hold(void);
void log_release(void);
