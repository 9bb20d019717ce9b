/* PHP: its layouts, which are those of each version's headers, and its plumbing. */
#include "runtimes/memory_source.h"

#include "base/embed.h"
#include "base/text.h"
#include "bpf/runtimes/php.h"

#include "elf/exports.h"
#include "runtimes/list_replay.h"
#include "runtimes/runtime.h"

#define VERSIONS "PHP 8.0 to 8.5 without thread safety"
#define FIRST_VERSION 80
#define LARGEST_LOOP 4096

EMBED(php_object, BUILD_DIRECTORY "/bpf/runtimes/php.o.gz");

static const struct php_layout layouts[] = {
	{ .current_frame = 488, .opcode_count = 68, .opcodes = 72, .file = 144 },
	{ .current_frame = 488, .opcode_count = 68, .opcodes = 72, .file = 144 },
	{ .current_frame = 488, .opcode_count = 80, .opcodes = 88, .file = 152 },
	{ .current_frame = 488, .opcode_count = 76, .opcodes = 80, .file = 144 },
	{ .current_frame = 488, .opcode_count = 96, .opcodes = 104, .file = 168 },
	{ .current_frame = 512, .opcode_count = 96, .opcodes = 104, .file = 168 },
};

/* No variable has it, but the header that it sends does. */
static uint32_t read_version(const struct elf_file *file)
{
	char *rest;
	uint32_t major = strtoul(exports_text_after(file, "X-Powered-By: PHP/"), &rest, 10);

	return *rest == '.' ? 10 * major + strtoul(rest + 1, NULL, 10) : 0;
}

/*
 * An evaluator that has all the handlers within it jumps to compiled code, which on x86-64 makes no
 * frame of its own. A small one calls that code instead.
 */
static struct rule generated_rule(const struct elf_file *file,
				  const struct wanted_symbol *evaluator)
{
	struct rule rule = exports_usual_rule(file, evaluator->address);

	rule.flags |= RULE_INFERRED | RULE_OF_INTERPRETER;
	return !TARGET_IS_ARM64 && evaluator->size > LARGEST_LOOP && rule.kind == RULE_CFA
		       ? rule
		       : (struct rule){};
}

enum {
	EVALUATOR,
	GLOBALS,
	SYMBOLS,
};

static bool detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct wanted_symbol symbols[SYMBOLS] = {
		[EVALUATOR] = { .name = "execute_ex" },
		[GLOBALS] = { .name = "executor_globals" }, /* a thread-safe build has none */
	};

	exports_find(file, symbols, SYMBOLS);
	found->version = symbols[EVALUATOR].address ? read_version(file) : 0;
	if (found->version - FIRST_VERSION < ARRAY_SIZE(layouts) && elf_file_word(file) == 8) {
		*php_layout_of(found) = layouts[found->version - FIRST_VERSION];
		found->generated = generated_rule(file, &symbols[EVALUATOR]);
		*globals = symbols[GLOBALS].address;
	}
	return found->version;
}

static const char *const files[] = { "php", "php-fpm", "php-cgi", "libphp", "lsphp", NULL };

static bool owns_file(const char *name)
{
	return advice_file_is(name, files);
}

/* Collecting garbage and compiling are worth seeing. */
static bool is_plumbing(const char *file, const char *function)
{
	static const char *const telling[] = { "zend_gc_collect_cycles", "compile_file", NULL };

	return !advice_function_is_one_of(function, telling);
}

static enum part native_part(const char *file, const char *function)
{
	static const char *const evaluators[] = { "zend_execute", "ZEND_", NULL };

	if (owns_file(file) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const char unknown_version[] =
	"ctrprof cannot name the functions of this version or build of PHP: use " VERSIONS;

static const struct frame_rule frame_rules[] = {
	{ "*", "*/vendor/*.php", USE_LIBRARY },
	{},
};

static const struct advice_ops advice = {
	.frame_rules = frame_rules,
	.native_part = native_part,
	.interpreted = "PHP's functions are named for " VERSIONS ONCE_UNWINDER_IS_LOADED,
	.truncated = "set opcache.jit=off and pcre.jit=0 for complete stacks through PHP",
	.problems[PROBLEM_NO_MAP] =
		"set opcache.jit_debug=0x10 to name what PHP compiles, other than regular expressions",
	.problems[PROBLEM_UNKNOWN_VERSION] = unknown_version,
};

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_HAS_LIST,
	.object = php_object,
	.object_end = php_object_end,
	.replay = list_replay,
	.path = "[php]",
	.joints = { [OF_OBJECT] = "->", [OF_CLASS] = "::", [OF_FILE] = "{main}" },
	.evaluator = "execute_ex",
	.jumps_to_generated_code = true,
	.is_plumbing = is_plumbing,
};

const struct runtime php_runtime = {
	.name = "PHP",
	.frame_type = "php",
	.owns_file = owns_file,
	.detect = detect,
	.versions = VERSIONS,
	.interpreter = &interpreter,
	.advice = &advice,
};
