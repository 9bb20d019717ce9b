/*
 * .NET. Its code is crossed as any generated code is, and is named from the process's memory. Its
 * diagnostics socket is never used: asking there for a perf map can hang the process.
 */
#include "base/text.h"
#include "elf/exports.h"
#include "runtimes/dotnet/dotnet.h"

#define VERSIONS ".NET 8 to 10 on x86-64"
#define FIRST_VERSION 8
#define LAST_VERSION 10

static bool detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct wanted_symbol symbol = { .name = "g_dacTable" };

	exports_find(file, &symbol, 1);
	if (symbol.address)
		found->version = strtoul(exports_text_after(file, "@(#)Version "), NULL, 10);
	if (found->version >= FIRST_VERSION && found->version <= LAST_VERSION && !TARGET_IS_ARM64)
		*globals = symbol.address;
	return symbol.address;
}

static bool owns_file(const char *name)
{
	return !strcmp(name, "libcoreclr.so");
}

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "dotnet", "libhostfxr", "libhostpolicy", "libcoreclr",
					     NULL };

	return advice_file_is(file, files) ? PART_SUPPORT : PART_NONE;
}

static enum part generated_part(const char *function)
{
	return text_after(function, "stub<") ? PART_GLUE : PART_NONE;
}

static const char not_named[] =
	"the methods of " VERSIONS
	" are named with CAP_SYS_PTRACE, unless the program is a single file; "
	"otherwise start .NET with DOTNET_PerfMapEnabled=1";

static const struct advice_ops advice = {
	.native_part = native_part,
	.generated_part = generated_part,
	.problems[PROBLEM_NO_MAP] = not_named,
	.problems[PROBLEM_NOT_IN_MAP] =
		".NET's stubs have no names, and neither has code that first ran as its process ended",
};

static const struct jit_ops jit = {
	.rule = RULE_ALIGNED,
	.look_up = dotnet_look_up,
	.forget = dotnet_forget,
	.code_suffix = ".dll",
	.companion_suffix = ".pdb",
};

const struct runtime dotnet_runtime = {
	.name = ".NET",
	.frame_type = "dotnet",
	.owns_file = owns_file,
	.detect = detect,
	.versions = VERSIONS,
	.jit = &jit,
	.advice = &advice,
};
