/* Node, whose frames are V8's. */
#include "runtimes/stack_replay.h"

#include "bpf/runtimes/node/step.h"

#include "base/embed.h"
#include "base/text.h"
#include "runtimes/advice.h"
#include "runtimes/node/node.h"

EMBED(node_object, BUILD_DIRECTORY "/bpf/runtimes/node.o.gz");

bool node_owns_file(const char *name)
{
	return !strcmp(name, "node") || text_after(name, "libnode.so");
}

static void tidy_name(struct buffer *name)
{
	if (!name->count)
		buffer_add_string(name, "(anonymous)");
}

/* Of the builtins, those that only interpret or pass a call on. Others do work that has a name. */
static bool is_plumbing(const char *file, const char *function)
{
	static const char *const starts[] = {
		"Interpreter",	       "Baseline",	  "JSEntry",	    "JSConstruct",
		"JSBuiltinsConstruct", "JSRunMicrotasks", "CEntry",	    "DirectCEntry",
		"AdaptorWith",	       "Call_",		  "CallFunction",   "CallApi",
		"CallBoundFunction",   "CallVarargs",	  "CallForward",    "CallWith",
		"Construct",	       "ResumeGenerator", "RunMicrotasksT", NULL,
	};
	const char *name = function ? text_after(function, "Builtins_") : NULL;

	return !name || text_ends_with(name, "Handler") || advice_function_is(name, starts);
}

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_ON_STACK,
	.object = node_object,
	.object_end = node_object_end,
	.replay = stack_replay,
	.path = "[javascript]",
	.tidy_name = tidy_name,
	.read_script = node_read_script,
	.is_plumbing = is_plumbing,
};

static const struct jit_ops jit = { .split_name = node_split_name, .rule = RULE_FRAME_POINTER };

const struct runtime node_runtime = {
	.name = "Node",
	.frame_type = "v8js",
	.owns_file = node_owns_file,
	.detect = node_detect,
	.versions = NODE_VERSIONS,
	.interpreter = &interpreter,
	.jit = &jit,
	.advice = &node_advice,
};
