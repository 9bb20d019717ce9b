/* CRuby: how its frames read, and which of its native frames are only plumbing. */
#include "runtimes/memory_source.h"

#include "base/embed.h"
#include "base/text.h"
#include "bpf/runtimes/ruby.h"

#include "runtimes/list_replay.h"
#include "runtimes/ruby/ruby.h"

#define VERSIONS "CRuby 3.1 to 4.0"

EMBED(ruby_object, BUILD_DIRECTORY "/bpf/runtimes/ruby.o.gz");

/*
 * From "Cart#block in total" to "block in Cart#total". A class that no constant names is left out,
 * as in a backtrace: its name has an address.
 */
static void tidy_name(struct buffer *name)
{
	scoped_free char *scope = mem_strdup(name->items);
	size_t scope_size = *scope ? 1 + strcspn(scope + 1, "#.") : 0;

	if (!scope[scope_size] || memchr(scope, ' ', scope_size))
		return;

	const char *label = scope + ++scope_size, *method = label;

	for (const char *in; (in = strstr(method, " in "));)
		method = in + strlen(" in ");
	buffer_clear(name);
	buffer_printf(name, "%.*s%.*s%s", (int)(method - label), label,
		      *scope == '#' ? 0 : (int)scope_size, scope, method);
}

/* A path in brackets, as in "<internal:PATH>" or "(eval at PATH)", would be cut at a slash. */
static void tidy_source(struct buffer *source)
{
	scoped_free char *text = mem_strdup(source->items);

	if (text_after(text, "(eval")) {
		buffer_clear(source);
		buffer_add_string(source, "eval");
	} else if (text_after(text, "<internal:/") && text_cut_suffix(text, ">")) {
		buffer_clear(source);
		buffer_add_string(source, strchr(text, '/'));
	}
}

static bool owns_file(const char *name)
{
	return text_after(name, "libruby") || text_after(name, "ruby");
}

/* Collecting garbage and waiting for the lock are worth seeing; so is a program that embeds it. */
static bool is_plumbing(const char *file, const char *function)
{
	static const char *const telling[] = { "gc_start",
					       "gc_continue",
					       "gc_marks_continue",
					       "gc_sweep_continue",
					       "gvl_acquire_common",
					       "thread_sched_wait_running_turn",
					       NULL };
	static const char *const own[] = { "rb_", "ruby_", "vm_", NULL };

	if (advice_function_is_one_of(function, telling))
		return false;
	return owns_file(text_basename(file)) || !function || advice_function_is(function, own);
}

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "ruby", "libruby", NULL };
	static const char *const evaluators[] = { "rb_vm_exec", "vm_exec_core", NULL };

	if (advice_file_is(file, files) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const char not_named[] = "Ruby's methods are named for " VERSIONS ONCE_UNWINDER_IS_LOADED;

static const char unknown_version[] =
	"ctrprof cannot name the methods of this version or build of Ruby: use " VERSIONS;

static const struct frame_rule frame_rules[] = {
	{ "*", "*/lib/ruby/*", USE_LIBRARY },
	{ "*", "*/gems/*", USE_LIBRARY },
	{},
};

static const struct advice_ops advice = {
	.frame_rules = frame_rules,
	.native_part = native_part,
	.interpreted = not_named,
	.problems[PROBLEM_NO_MAP] = not_named,
	.problems[PROBLEM_UNKNOWN_VERSION] = unknown_version,
};

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_HAS_LIST,
	.object = ruby_object,
	.object_end = ruby_object_end,
	.replay = list_replay,
	.path = "[ruby]",
	.joints = { [OF_INSTANCE] = "#", [OF_SINGLETON] = "." },
	.tidy_name = tidy_name,
	.tidy_source = tidy_source,
	.generated_prefix = "[JIT] ",
	.is_plumbing = is_plumbing,
};

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.frame_type = "ruby",
	.owns_file = owns_file,
	.detect = ruby_detect,
	.versions = VERSIONS,
	.interpreter = &interpreter,
	.advice = &advice,
};
