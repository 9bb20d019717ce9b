/* CPython: its line tables, and which of its native frames are only plumbing. */
#include "runtimes/memory_source.h"

#include "base/embed.h"
#include "base/text.h"
#include "bpf/runtimes/python.h"

#include "runtimes/list_replay.h"
#include "runtimes/python/python.h"

#define NO_LINE_STEP (-128)
#define VERSIONS "CPython 3.8 to 3.15"

EMBED(python_object, BUILD_DIRECTORY "/bpf/runtimes/python.o.gz");

/* A frame's position counts bytes from 1. */
static void add_range(line_range_vec *ranges, uint64_t end, int64_t line)
{
	struct line_range range = { end + 1, line >= 0 && line <= INT32_MAX ? line : 0 };

	if (ranges->count && vec_last(ranges).line == range.line)
		ranges->count--;
	vec_push(ranges, range);
}

/* Pairs of steps in bytes and in lines. Until 3.9 one says where a line starts; in 3.10, ends. */
static void read_pairs(struct cursor table, int64_t line, bool are_ranges, line_range_vec *ranges)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		int step = (int)(int8_t)cursor_u8(&table);

		if (!are_ranges)
			add_range(ranges, end, line);
		line += are_ranges && step == NO_LINE_STEP ? 0 : step;
		if (are_ranges)
			add_range(ranges, end, line);
	}
	if (!are_ranges)
		add_range(ranges, FRAME_OFFSET_MASK, line);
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
static void read_entries(struct cursor table, int64_t line, line_range_vec *ranges)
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
		add_range(ranges, end, line);
	}
}

static void read_lines(unsigned int version, struct cursor table, uint64_t first_line,
		       line_range_vec *ranges)
{
	add_range(ranges, 0, (int64_t)first_line); /* for a frame before its first instruction */
	if (version >= 11)
		read_entries(table, (int64_t)first_line, ranges);
	else
		read_pairs(table, (int64_t)first_line, version == 10, ranges);
}

static bool needs_source(unsigned int version, const char *source_path)
{
	return version < 11 && text_ends_with(source_path, ".py");
}

/* Collecting garbage and waiting for the GIL are worth seeing; so is a program that embeds it. */
static bool is_plumbing(const char *file, const char *function)
{
	static const char *const telling[] = { "gc_collect_main",
					       "_PyGC_Collect",
					       "collect",
					       "take_gil",
					       "PyThread_acquire_lock_timed",
					       "_PyMutex_LockTimed",
					       NULL };

	if (advice_function_is_one_of(function, telling) ||
	    text_after(text_basename(file), "_queue."))
		return false;
	return strstr(text_basename(file), "python") || !function || text_after(function, "Py") ||
	       text_after(function, "_Py");
}

static bool owns_file(const char *name)
{
	return text_after(name, "libpython3") || text_after(name, "python");
}

/* Where the interpreter's frames were read, its evaluator is no longer in the stack. */
static enum part native_part(const char *file, const char *function)
{
	static const char *const evaluators[] = { "_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx",
						  "_TAIL_CALL_", NULL };

	if (advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return owns_file(file) || text_after(file, "libpython") ? PART_SUPPORT : PART_NONE;
}

static const char unknown_version[] =
	"ctrprof cannot name the functions of this version of Python: use " VERSIONS;

static const struct frame_rule frame_rules[] = {
	{ "PyThread_acquire_lock*", "*", USE_LOCK },
	{ "_PyMutex_LockTimed", "*", USE_LOCK },
	{ "take_gil*", "*", USE_LOCK },
	/* These are built on locks. */
	{ "*", "*/_queue.*.so", USE_SIGNAL },
	{ "*wait*", "*/threading.py", USE_SIGNAL },
	{ "*join", "*/threading.py", USE_SIGNAL },
	{ "_shutdown", "*/threading.py", USE_IDLE },
	{ "_worker", "*/concurrent/futures/thread.py", USE_IDLE },
	{ "*dequeue", "*/logging/handlers.py", USE_IDLE },
	{ "*", "*/lib/python3*", USE_LIBRARY },
	{ "*", "<frozen *", USE_LIBRARY },
	{ "<module>", "*/bin/*", USE_LIBRARY },
	{},
};

static const struct advice_ops advice = {
	.frame_rules = frame_rules,
	.native_part = native_part,
	.interpreted = "Python's functions are named for " VERSIONS ONCE_UNWINDER_IS_LOADED,
	.truncated =
		"ctrprof cannot cross some code that Python's JIT or a library generates; PYTHON_JIT=0 turns that JIT off",
	.problems[PROBLEM_NO_MAP] =
		"ctrprof cannot name the code that Python's JIT or a library generates; PYTHON_JIT=0 turns that JIT off",
	.problems[PROBLEM_UNKNOWN_VERSION] = unknown_version,
};

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_HAS_LIST,
	.object = python_object,
	.object_end = python_object_end,
	.replay = list_replay,
	.path = "[python]",
	.read_lines = read_lines,
	.needs_source = needs_source,
	.qualify = python_qualify,
	.evaluator = "_PyEval_EvalFrameDefault",
	.generated_prefix = "py::",
	.entry = "Py_BytesMain",
	.is_plumbing = is_plumbing,
};

const struct runtime python_runtime = {
	.name = "Python",
	.frame_type = "cpython",
	.owns_file = owns_file,
	.detect = python_detect,
	.versions = VERSIONS,
	.interpreter = &interpreter,
	.advice = &advice,
};
