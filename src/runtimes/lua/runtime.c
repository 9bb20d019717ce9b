/* Neither Lua's frames nor LuaJIT's are read yet. Their own say nothing of the program. */
#include "runtimes/runtime.h"

static const char cannot_name[] =
	"ctrprof cannot name Lua's functions yet, and shows the interpreter in their place";

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "lua", "liblua", "luajit", "libluajit", NULL };
	static const char *const evaluators[] = { "luaV_execute", "lj_BC_", "lj_vm_", NULL };

	if (advice_file_is(file, files) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted = cannot_name,
	.truncated = "ctrprof cannot follow a stack through what LuaJIT compiles yet",
	.problems[PROBLEM_NO_MAP] = cannot_name,
};

const struct runtime lua_runtime = { .name = "Lua", .advice = &advice };
