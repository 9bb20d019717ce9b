/* A file that a JIT writes is read in two parts, as if it grew. */
#pragma once

#include "fuzz.h"
#include "symbolize/jit_files.h"
#include "symbolize/jit_names.h"

static inline void read_growing(jit_reader *read, const uint8_t *data, size_t size)
{
	scoped(jit_symbols_deinit) struct jit_symbols symbols = {};
	scoped(jit_name_deinit) struct jit_name name = {};
	scoped_free char *text = as_text(data, size);
	scoped_fd fd = as_file(data, size / 2);
	uint64_t position = 0;

	read(fd, &position, &symbols);
	fs_write_all(fd, data, size);
	read(fd, &position, &symbols);
	assert(position <= size && symbols.memory <= MAX_JIT_MEMORY);
	jit_name_parse(&name, jit_symbols_find(&symbols, 0x1000) ?: text);
	jit_symbols_trim(&symbols, 0);
	assert(!symbols.by_address && !symbols.oldest && !symbols.newest);
}
