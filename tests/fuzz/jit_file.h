/* A file that a JIT writes is read in two parts, as if it grew. */
#pragma once

#include "fuzz.h"
#include "runtimes/runtime.h"
#include "symbolize/jit_files.h"

static inline void read_growing(jit_reader *read, const uint8_t *data, size_t size)
{
	scoped(jit_symbols_deinit) struct jit_symbols symbols = {};
	scoped_free char *text = as_text(data, MIN(size, MAX_JIT_NAME));
	scoped_fd fd = as_file(data, size / 2);
	struct jit_name name = runtime_split_jit_name(text);
	scoped_buffer changes = {};
	uint64_t position = 0;

	assert(name.function_at + name.function_length <= strlen(text) &&
	       name.file_at + name.file_length <= strlen(text));
	read(fd, &position, &changes);
	fs_write_all(fd, data, size);
	read(fd, &position, &changes);
	jit_symbols_apply(&symbols, cursor_over(changes.items, changes.count));
	/* And as if a parser that was taken over had sent the bytes themselves. */
	jit_symbols_apply(&symbols, cursor_over(data, size));
	assert(position <= size && symbols.memory <= MAX_JIT_MEMORY);
	jit_symbols_trim(&symbols, 0);
	assert(!symbols.by_address && !symbols.oldest && !symbols.newest);
}
