/* The two kinds of file in which a JIT names its code, read as they grow. */
#pragma once

#include <stdbool.h>

#include "symbolize/jit_symbols.h"

/* Of a perf map that is further behind than this, only the end is read. */
#define MAX_JIT_BACKLOG (256 * MIB)

#define MAX_JIT_READ (4 * MIB) /* in one call, so that other work gets its turn */

/* Each reads whole entries from *position on, and moves it. Returns whether more is waiting. */
typedef bool jit_reader(int fd, uint64_t *position, struct jit_symbols *symbols);

jit_reader perf_map_read, jitdump_read;
