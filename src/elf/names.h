/* Names for file offsets, as the bytes that answer_read_names() reads. */
#pragma once

#include "elf/answers.h"
#include "elf/object.h"

/*
 * Appends the answer for one offset. `code_offset` is where the file's code was mapped from, which
 * stands in for the program headers if only its debug file is at hand.
 */
void names_write(struct object *object, uint64_t offset, uint64_t code_offset, struct buffer *out);
