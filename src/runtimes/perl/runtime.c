/* Perl: its layouts, which are those of each version's headers, and its plumbing. */
#include "runtimes/memory_source.h"

#include "base/embed.h"
#include "base/text.h"
#include "bpf/runtimes/perl.h"

#include "elf/exports.h"
#include "runtimes/list_replay.h"
#include "runtimes/runtime.h"

#define VERSIONS "Perl 5.32 to 5.44"
#define FIRST_VERSION 32
#define LAST_VERSION 44

EMBED(perl_object, BUILD_DIRECTORY "/bpf/runtimes/perl.o.gz");

enum {
	EVALUATOR,
	MINOR,
	FIRST_INTERPRETER,
	/* Without threads: */
	STATEMENT,
	STACK_INFO,
	COMPILING,
	SYMBOLS,
};

static bool detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct perl_layout *layout = perl_layout_of(found);
	struct wanted_symbol symbols[SYMBOLS] = {
		[EVALUATOR] = { .name = "Perl_runops_standard" },
		[MINOR] = { .name = "PL_version" },
		[FIRST_INTERPRETER] = { .name = "PL_curinterp" },
		[STATEMENT] = { .name = "PL_curcop" },
		[STACK_INFO] = { .name = "PL_curstackinfo" },
		[COMPILING] = { .name = "PL_compiling" },
	};

	exports_find(file, symbols, SYMBOLS);
	if (!symbols[EVALUATOR].address)
		return false;

	struct cursor number = elf_file_at(file, symbols[MINOR].address);
	uint64_t base = symbols[FIRST_INTERPRETER].address;

	/* An odd number is a version in development. */
	found->version = symbols[MINOR].address ? cursor_u8(&number) : 0;
	if (found->version < FIRST_VERSION || found->version > LAST_VERSION || found->version % 2 ||
	    elf_file_word(file) != 8)
		return true;
	layout->has_extra_in_body = found->version >= 36;
	layout->has_threads = !symbols[STATEMENT].address;
	if (layout->has_threads) {
		layout->statement = found->version == 32 ? 224 : 208;
		layout->stack_info = layout->statement + 16;
		layout->tls_words = exports_tls_words(file, MAX_TLS_WORDS);
	} else {
		layout->statement = (int32_t)(symbols[STATEMENT].address - base);
		layout->stack_info = (int32_t)(symbols[STACK_INFO].address - base);
		layout->compiling = (int32_t)(symbols[COMPILING].address - base);
	}
	*globals = base;
	return true;
}

/* Each eval of a string has a number of its own, as in "(eval 12)". */
static void tidy_source(struct buffer *source)
{
	if (text_after(source->items, "(eval ")) {
		buffer_clear(source);
		buffer_add_string(source, "eval");
	}
}

static bool owns_file(const char *name)
{
	static const char *const files[] = { "perl", "libperl", NULL };

	return advice_file_is(name, files);
}

/* Matching and compiling are worth seeing; so is a program that embeds it. */
static bool is_plumbing(const char *file, const char *function)
{
	static const char *const telling[] = { "Perl_regexec_flags", "Perl_re_op_compile",
					       "Perl_yyparse", NULL };
	static const char *const own[] = { "Perl", "perl_", "S_", NULL };

	if (advice_function_is_one_of(function, telling))
		return false;
	return strstr(text_basename(file), "perl") || !function ||
	       advice_function_is(function, own);
}

static enum part native_part(const char *file, const char *function)
{
	static const char *const evaluators[] = { "Perl_runops_", "Perl_pp_", NULL };

	if (owns_file(file) || advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const char unknown_version[] =
	"ctrprof cannot name the subroutines of this version of Perl: use " VERSIONS;

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted = "Perl's subroutines are named for " VERSIONS ONCE_UNWINDER_IS_LOADED,
	.problems[PROBLEM_UNKNOWN_VERSION] = unknown_version,
};

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_HAS_LIST,
	.object = perl_object,
	.object_end = perl_object_end,
	.replay = list_replay,
	.path = "[perl]",
	.joints = { [IN_PACKAGE] = "::", [NAMELESS_MAIN] = "(main)", [NAMELESS_EVAL] = "(eval)" },
	.tidy_source = tidy_source,
	.evaluator = "Perl_runops_",
	.is_plumbing = is_plumbing,
};

const struct runtime perl_runtime = {
	.name = "Perl",
	.frame_type = "perl",
	.owns_file = owns_file,
	.detect = detect,
	.versions = VERSIONS,
	.interpreter = &interpreter,
	.advice = &advice,
};
