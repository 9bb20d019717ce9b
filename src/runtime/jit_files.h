/* The two kinds of file in which a JIT names its code, read as they grow. */
#pragma once

#include "runtime/jit_symbols.h"

/* Of a perf map that is further behind than this, only the end is read. */
#define MAX_JIT_BACKLOG (256 * MIB)

/* Each reads from *position to the last whole entry, and moves *position there. */
typedef void jit_reader(int fd, uint64_t *position, struct jit_symbols *symbols);

jit_reader perf_map_read, jitdump_read;
