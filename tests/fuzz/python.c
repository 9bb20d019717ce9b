/* The same bytes as each version's table of lines, and as a source file. */
#include "runtimes/python/python.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct interpreter_ops *python = python_runtime.interpreter;
	scoped_free char *source = as_text(data, size);
	scoped_buffer name = {};

	for (unsigned int version = 9; version <= 11; version++) {
		scoped_vec line_range_vec ranges = {};

		python->read_lines(version, cursor_over(data, size), 1, &ranges);
		vec_for_each(range, &ranges)
			assert(range->line <= INT32_MAX &&
			       (range == ranges.items || range->end >= range[-1].end));
	}
	python->qualify(source, "discount", size % 64, &name);
	python->qualify(source, "<lambda>", size % 64, &name);
	return 0;
}
