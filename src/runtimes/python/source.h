#pragma once

#include "base/buffer.h"

/*
 * Before 3.11 a code object has only its bare name. This replaces `qualified` with the name that
 * later versions give it. False if the source does not define that name at that line.
 */
bool python_qualify(const char *source, const char *name, uint64_t line, struct buffer *qualified);
