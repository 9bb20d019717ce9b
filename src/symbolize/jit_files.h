/* The two kinds of file in which a JIT names its code, read as they grow. This runs in a parser. */
#pragma once

#include "base/buffer.h"
#include "symbolize/jit_symbols.h"

/* Of a perf map that is further behind than this, only the end is read. */
#define MAX_JIT_BACKLOG (256 * MIB)

#define MAX_JIT_READ (1 * MIB) /* in one call, so that other work gets its turn */

/*
 * Each reads complete entries from *position on, moves it, and appends a struct jit_change for
 * each. Returns whether more is waiting.
 */
typedef bool jit_reader(int fd, uint64_t *position, struct buffer *changes);

jit_reader perf_map_read, jitdump_read;
