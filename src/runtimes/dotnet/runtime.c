/* .NET names its code in a perf map, if a variable in its environment says so. */
#include "runtimes/runtime.h"

#include "base/text.h"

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

static const struct advice_ops advice = {
	.native_part = native_part,
	.generated_part = generated_part,
	.problems[PROBLEM_NO_MAP] = "start .NET with DOTNET_PerfMapEnabled=1 to name its methods",
};

const struct runtime dotnet_runtime = { .name = ".NET", .advice = &advice };
