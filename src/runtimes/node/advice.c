/* Which of Node's frames are no functions of the program, and what to do where it has no names. */
#include "base/text.h"
#include "runtimes/node/node.h"

/* Its program also holds OpenSSL, zlib and the like, whose functions speak for themselves. */
static enum part native_part(const char *file, const char *function)
{
	static const char *const interpreter[] = { "Builtins_InterpreterEnt", NULL };
	static const char *const own[] = { "Builtins_", "v8::", "node::", "uv_", "main", NULL };

	if (advice_function_is(function, interpreter))
		return PART_INTERPRETER;
	if (text_after(function, "Builtins_") && text_ends_with(function, "Handler"))
		return PART_GLUE;
	if (!node_owns_file(file))
		return PART_NONE;
	return !*function || advice_function_is(function, own) ? PART_SUPPORT : PART_HOST;
}

/* Its perf map lists V8's built-in code too, which some builds copy to anonymous memory. */
static enum part generated_part(const char *function)
{
	if (text_after(function, "Builtin:InterpreterEnt"))
		return PART_INTERPRETER;
	if (text_after(function, "Builtin:"))
		return PART_SUPPORT;
	return text_after(function, "BytecodeHandler:") ? PART_GLUE : PART_NONE;
}

#define USE_FLAGS "start Node with --perf-basic-prof --interpreted-frames-native-stack"

static const char no_map[] =
	"to name Wasm, regular expressions, or the functions of any but " NODE_VERSIONS
	", " USE_FLAGS;

static const struct frame_rule frame_rules[] = {
	{ "*", "node:*", USE_LIBRARY },
	{ "*", "*/node_modules/*", USE_LIBRARY },
	{},
};

const struct advice_ops node_advice = {
	.frame_rules = frame_rules,
	.native_part = native_part,
	.generated_part = generated_part,
	.interpreted =
		"ctrprof names the functions of " NODE_VERSIONS "; for any other, " USE_FLAGS,
	.problems[PROBLEM_NO_MAP] = no_map,
};
