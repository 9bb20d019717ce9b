/* The same bytes as each version's table of lines, and as a source file. */
#include "fuzz.h"
#include "runtimes/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *source = as_text(data, size);
	scoped_buffer name = {};

	for (unsigned int version = 9; version <= 11; version++)
		assert(python_runtime.line_at(version, cursor_over(data, size), 1, size) <=
		       INT32_MAX);
	python_runtime.qualify(source, "discount", size % 64, &name);
	python_runtime.qualify(source, "<lambda>", size % 64, &name);
	return 0;
}
