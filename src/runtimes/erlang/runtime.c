/* The BEAM with its JIT, which runs Erlang and Elixir. */
#include "runtimes/stack_replay.h"

#include "bpf/runtimes/erlang/step.h"

#include "base/embed.h"
#include "base/text.h"
#include "elf/exports.h"
#include "runtimes/runtime.h"

#define VERSIONS "OTP 25 to 29 with the JIT, on x86-64"
#define FIRST_RELEASE 25

EMBED(erlang_object, BUILD_DIRECTORY "/bpf/runtimes/erlang.o.gz");

static const struct beam_layout layouts[] = {
	{ .header_functions = 96 },
	{ .header_functions = 96 },
	{ .header_functions = 136 },
	{ .header_functions = 152, .has_atoms_as_binaries = true },
	{ .header_functions = 152, .has_atoms_as_binaries = true },
};

enum {
	INTERFACE,
	CODE_INDEX,
	ATOM_TABLE,
	NORMAL_EXIT,
	LOOKUP,
	JIT,
	SYMBOLS,
};

static bool detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct beam_layout *layout = beam_layout_of(found);
	struct wanted_symbol symbols[SYMBOLS] = {
		[INTERFACE] = { .name = "enif_is_process_alive" },
		[CODE_INDEX] = { .name = "the_active_code_index" },
		[ATOM_TABLE] = { .name = "erts_atom_table" },
		[NORMAL_EXIT] = { .name = "beam_normal_exit" },
		[LOOKUP] = { .name = "erts_lookup_function_info" },
		[JIT] = { .name = "beamasm_init" },
	};

	exports_find(file, symbols, SYMBOLS);
	if (!symbols[INTERFACE].address)
		return false;
	if (!symbols[CODE_INDEX].address) /* OTP 29 exports only what NIFs use */
		exports_find_hidden(file, symbols, SYMBOLS);

	uint64_t base = symbols[CODE_INDEX].address;

	found->version =
		strtoul(exports_text_after(file, "than the current (Erlang/OTP "), NULL, 10);
	for (size_t i = 0; i < SYMBOLS; i++)
		if (!symbols[i].address)
			return true;
	if (TARGET_IS_ARM64 || found->version - FIRST_RELEASE >= ARRAY_SIZE(layouts))
		return true;

	/* Stripping removes the name of the table of modules. This uses it and the code index
	 * first. */
	uint64_t ranges = exports_first_variable(file, symbols[LOOKUP].address, base);

	*layout = layouts[found->version - FIRST_RELEASE];
	layout->ranges = (int32_t)(ranges - base);
	layout->atom_table = (int32_t)(symbols[ATOM_TABLE].address - base);
	layout->normal_exit = (int32_t)(symbols[NORMAL_EXIT].address - base);
	*globals = ranges ? base : 0;
	return true;
}

/* From "Elixir.Shop.Cart:total/1" to "Shop.Cart.total/1". */
static void tidy_name(struct buffer *name)
{
	scoped_free char *text = mem_strdup(text_after(name->items, "Elixir.") ?: "");

	if (!strchr(text, ':'))
		return;
	*strchr(text, ':') = '.';
	buffer_clear(name);
	buffer_add_string(name, text);
}

static bool owns_file(const char *name)
{
	return !strcmp(name, "beam.smp");
}

static enum part native_part(const char *file, const char *function)
{
	if (!owns_file(file))
		return PART_NONE;
	return strcmp(function, "process_main") != 0 ? PART_SUPPORT : PART_INTERPRETER;
}

/* In a perf map, each name starts with a dollar sign. */
static enum part generated_part(const char *function)
{
	return text_after(function + (*function == '$'), "global::") ? PART_GLUE : PART_NONE;
}

static const char not_named[] = "Erlang's functions are named for " VERSIONS
				"; elsewhere, start Erlang with +JPperf true, as in ERL_FLAGS";

static const struct advice_ops advice = {
	.native_part = native_part,
	.generated_part = generated_part,
	.interpreted = "ctrprof cannot name what Erlang interprets: use " VERSIONS,
	.truncated = "Erlang's stacks are followed for " VERSIONS
		     "; elsewhere, +JPperf true gives the callers within Erlang",
	.problems[PROBLEM_NO_MAP] = not_named,
};

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_ON_STACK,
	.object = erlang_object,
	.object_end = erlang_object_end,
	.replay = stack_replay,
	.path = "[erlang]",
	.tidy_name = tidy_name,
};

const struct runtime erlang_runtime = {
	.name = "Erlang",
	.frame_type = "beam",
	.owns_file = owns_file,
	.detect = detect,
	.versions = VERSIONS,
	.interpreter = &interpreter,
	.advice = &advice,
};
