/* CPython's line tables, and its plumbing. */
#include "base/text.h"
#include "runtimes/python/source.h"
#include "runtimes/runtime.h"

#define NO_LINE_STEP (-128)

/* Pairs of steps in bytes and in lines. Until 3.9 one says where a line starts; in 3.10, ends. */
static uint64_t line_from_pairs(struct cursor table, int64_t line, uint64_t offset, bool are_ranges)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		int step = (int)(int8_t)cursor_u8(&table);

		if (!are_ranges && end > offset)
			return line;
		line += are_ranges && step == NO_LINE_STEP ? 0 : step;
		if (are_ranges && end > offset)
			return line;
	}
	return are_ranges ? 0 : line;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit of all. */
static int64_t read_step(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t byte;

	for (int shift = 0; byte = cursor_u8(table), value |= (uint32_t)(byte & 63) << shift,
		 (byte & 64) && shift < 24;)
		shift += 6;
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

/* From 3.11, an entry's first byte has the top bit, a form, and a number of instructions. */
static uint64_t line_from_entries(struct cursor table, int64_t line, uint64_t offset)
{
	enum {
		ONE_LINE = 10,
		NO_COLUMNS = 13,
		LONG = 14
	};

	for (uint64_t end = 0; cursor_left(&table);) {
		uint8_t first = cursor_u8(&table), form = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += read_step(&table);
		else if (form >= ONE_LINE && form < NO_COLUMNS)
			line += form - ONE_LINE;
		end += 2UL * ((first & 7) + 1);
		if (end > offset)
			return line;
	}
	return 0;
}

static uint64_t line_at(unsigned int version, struct cursor table, uint64_t first_line,
			uint64_t position)
{
	if (!position)
		return first_line;

	uint64_t line = version >= 11 ? line_from_entries(table, (int64_t)first_line, position - 1)
				      : line_from_pairs(table, (int64_t)first_line, position - 1,
							version == 10);

	return line <= INT32_MAX ? line : 0;
}

static bool needs_source(unsigned int version)
{
	return version < 11;
}

/* Collecting garbage and waiting for the GIL are worth seeing; so is a program that embeds it. */
static bool is_plumbing(const char *file, const char *function)
{
	static const char *const telling[] = { "gc_collect_main", "_PyGC_Collect", "collect",
					       "take_gil" };

	for (size_t i = 0; function && i < ARRAY_SIZE(telling); i++)
		if (!strncmp(function, telling[i], MAX(strcspn(function, "."), strlen(telling[i]))))
			return false;
	return strstr(text_basename(file), "python") || !function || text_after(function, "Py") ||
	       text_after(function, "_Py");
}

const struct runtime python_runtime = {
	.path = "[python]",
	.line_at = line_at,
	.needs_source = needs_source,
	.qualify = python_qualify,
	.evaluator = "_PyEval_EvalFrameDefault",
	.is_plumbing = is_plumbing,
};
