/* Checks a download before it enters the cache, where it would mislead every later run. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

/* It blocks while a child process, confined as a parser is, reads the file. */
int download_check(const char *path, const struct build_id *wanted, struct error *err);
