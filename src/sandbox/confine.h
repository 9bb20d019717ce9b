/* What a helper gives up before it takes any job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define MAX_PARSER_MEMORY (2 * GIB)

/* Keeps only the capabilities that reaching other processes' files takes. */
int confine_opener(struct error *err);

/* Keeps only those for opening files, and for starting and ending helpers as another user. */
int confine_launcher(struct error *err);

/*
 * Leaves this process able to read and write the descriptors that it is given, and little else:
 * no user id of value, no capability, no way to open, connect, signal or execute, bounded memory.
 */
int confine_parser(struct error *err);

/* The first part of that: the user nobody, and no capability. */
int confine_as_nobody(struct error *err);

/* Takes on a user, with no capability even if that user is root. */
int confine_as_user(uid_t uid, gid_t gid, struct error *err);

/* Lowers a parser's limit on its heap, or raises it again, up to MAX_PARSER_MEMORY. */
void confine_memory(uint64_t size);
