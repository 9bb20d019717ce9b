#pragma once

#include "base/cursor.h"

#define X86_MAX_LENGTH 15

/*
 * The length of the instruction at the cursor, if it is in one of the encodings that x86 is
 * extended through; else 0. Capstone 4 lacks much of AVX-512, and all that came after it. None of
 * those moves the stack or transfers control, so their length is all that is needed.
 */
size_t x86_extension_length(struct cursor code);
