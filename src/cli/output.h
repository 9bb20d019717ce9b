/* Where a command's data goes. A file appears whole or not at all. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/error.h"

struct output {
	FILE *stream;
	char *path;	 /* NULL for stdout */
	char *temporary; /* beside `path`; NULL if that is written in place, as a device is */
	bool is_linked;	 /* the temporary name exists */
};

#define scoped_output scoped(output_discard) struct output

/* NULL and "-" are stdout. Call it before sampling, so that a bad path costs no time. */
int output_open(struct output *output, const char *path, struct error *err);

/* A reader that has closed its pipe is no failure. */
int output_commit(struct output *output, struct error *err);

/* After the commit, for data that will exist nowhere else: fails unless it survives a crash. */
int output_make_safe(struct output *output, struct error *err);

/* Leaves an uncommitted file as it was. */
void output_discard(struct output *output);

/* Fails if a recording would go to a terminal. */
int output_check_binary(const char *path, struct error *err);
