/* HotSpot, whose frames are walked from its own description of itself. */
#include "runtimes/stack_replay.h"

#include "bpf/runtimes/hotspot/step.h"

#include "base/embed.h"
#include "base/text.h"
#include "profile/profile.h"
#include "runtimes/hotspot/hotspot.h"

EMBED(hotspot_object, BUILD_DIRECTORY "/bpf/runtimes/hotspot.o.gz");

static bool owns_file(const char *name)
{
	return text_after(name, "libjvm.so");
}

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_ON_STACK,
	.object = hotspot_object,
	.object_end = hotspot_object_end,
	.replay = stack_replay,
	.path = PATH_OF_METHODS,
	.read_layout = hotspot_read_layout,
	.tidy_name = hotspot_tidy_name,
	.read_lines = hotspot_read_lines,
};

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.frame_type = "jvm",
	.owns_file = owns_file,
	.detect = hotspot_detect,
	.versions = HOTSPOT_VERSIONS,
	.interpreter = &interpreter,
	.jit = &hotspot_jit,
	.advice = &hotspot_advice,
};
