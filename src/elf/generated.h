/* Rules for the code that a process has generated, from its instructions. */
#pragma once

#include "base/buffer.h"
#include "elf/answers.h"

/* False unless all of the bytes could be read. */
typedef bool generated_reader(void *memory, uint64_t address, void *bytes, size_t size);

/*
 * Appends a struct generated_answer for the instruction at `address`, if that can be read, and for
 * those that run near it. `word` is 8, or 4 for a 32-bit process.
 */
void generated_add_rules(generated_reader *read, void *memory, unsigned int word, uint64_t address,
			 struct buffer *out);
