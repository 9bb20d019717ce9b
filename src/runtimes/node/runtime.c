/* Node names its code in a perf map, if it is started with a flag. */
#include "runtimes/runtime.h"

#include "base/text.h"

/* Cuts ":NUMBER" off. */
static bool cut_number(char *text, uint32_t *number)
{
	char *colon = strrchr(text, ':');
	uint64_t value;

	if (!colon || !text_to_u64(colon + 1, &value))
		return false;
	*number = value;
	*colon = '\0';
	return true;
}

/* KIND:[TIER]NAME FILE:LINE:COLUMN, where the name may be empty or have spaces. */
static bool split_name(const char *symbol, struct jit_name *name)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < ARRAY_SIZE(kinds); i++)
		rest = text_after(symbol, kinds[i]);
	if (!rest)
		return false;
	name->function_at = rest + strspn(rest, "~^+*'") - symbol;

	scoped_free char *text = mem_printf("%s", symbol + name->function_at);
	char *space = strstr(text, " /") ?: strstr(text, " file:") ?: strrchr(text, ' ');

	if (space && cut_number(space, &name->line)) {
		cut_number(space, &name->line);
		name->file_at = name->function_at + (space + 1 - text);
		name->file_length = strlen(space + 1);
		*space = '\0';
	}
	name->function_length = strlen(text);
	return true;
}

static bool owns_file(const char *name)
{
	return !strcmp(name, "node") || text_after(name, "libnode.so");
}

/* Its program also holds OpenSSL, zlib and the like, whose functions speak for themselves. */
static enum part native_part(const char *file, const char *function)
{
	static const char *const interpreter[] = { "Builtins_InterpreterEnt", NULL };
	static const char *const own[] = { "Builtins_", "v8::", "node::", "uv_", "main", NULL };

	if (advice_function_is(function, interpreter))
		return PART_INTERPRETER;
	if (text_after(function, "Builtins_") && text_ends_with(function, "Handler"))
		return PART_GLUE;
	if (!owns_file(file))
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

static const char use_flags[] =
	"start Node with --perf-basic-prof --interpreted-frames-native-stack to name its functions";

static const struct advice_ops advice = {
	.native_part = native_part,
	.generated_part = generated_part,
	.interpreted = use_flags,
	.problems[PROBLEM_NO_MAP] = use_flags,
};

static const struct jit_ops jit = { .split_name = split_name, .keeps_frame_pointers = true };

const struct runtime node_runtime = {
	.name = "Node", .owns_file = owns_file, .jit = &jit, .advice = &advice
};
