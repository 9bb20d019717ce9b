/* Reads a profile from a file: pprof or folded text, gzipped or not. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

#define MAX_INPUT_SIZE (512 * MIB) /* before and after it is unpacked */
#define MAX_INPUT_DEPTH 16384
/* In all of a file's stacks, with inlined calls. A small file may name a long run of those often.
 */
#define MAX_INPUT_FRAMES(size) MIN(8000000 + 4 * (size), 256000000UL)
#define MAX_INPUT_NAME 65536 /* a longer one is cut */
#define MAX_INPUT_SPANS 50000000
#define MAX_INPUT_TOTAL (1UL << 53) /* the sum of a file's counts */

/* `name` is the container of samples that name none. The error does not repeat it. */
struct profile *input_read(int fd, const char *name, struct error *err);

/* Destroys `text`, which ends in a NUL. */
struct profile *folded_read(char *text, struct error *err);

/* For two that go together: if one is bare text and the other may be, it is replaced to match. */
int folded_match_layouts(struct profile **a, struct profile **b, struct error *err);
