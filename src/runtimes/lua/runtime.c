/* LuaJIT. The frames of Lua's own interpreter are not read. */
#include "runtimes/stack_replay.h"

#include "bpf/runtimes/lua/step.h"

#include <ctype.h>

#include "base/embed.h"
#include "base/text.h"
#include "elf/exports.h"
#include "runtimes/runtime.h"

#define VERSIONS "LuaJIT 2.1 with 64-bit references, on x86-64"
#define ANY 0x100

EMBED(lua_object, BUILD_DIRECTORY "/bpf/runtimes/lua.o.gz");

/* ---- Its layout ---- */

/* The offset of those bytes, of which ANY matches all; or 0. */
static uint64_t find_code(struct cursor bytes, struct file_range within, const uint16_t *pattern,
			  size_t size)
{
	for (uint64_t at = within.start; at + size <= MIN(within.end, bytes.size); at++) {
		size_t same = 0;

		while (same < size &&
		       (pattern[same] == ANY || pattern[same] == bytes.base[at + same]))
			same++;
		if (same == size)
			return at;
	}
	return 0;
}

static int32_t operand_at(const struct elf_file *file, uint64_t offset)
{
	struct cursor code = cursor_at(&file->bytes, offset);

	return (int32_t)cursor_u32(&code);
}

/* Forks add fields to its global state, so the offsets are read from the interpreter's assembly. */
static bool read_layout(const struct elf_file *file, const GElf_Phdr *code,
			struct runtime_file *found)
{
	/* clang-format off */
	static const uint16_t entering_trace[] = {
		0x49, 0x8b, 0x8e, ANY, ANY, ANY, ANY,	/* mov rcx, [r14 + traces] */
		0x48, 0x8b, 0x04, 0xc1,			/* mov rax, [rcx + rax * 8] */
		0x48, 0x8b, 0x40, TRACE_CODE,		/* mov rax, [rax + code] */
		0x48, 0x8b, 0x6c, 0x24, C_FRAME_THREAD,	/* mov rbp, [rsp + thread] */
		0x49, 0x89, 0x96, ANY, ANY, ANY, ANY,	/* mov [r14 + trace_base], rdx */
	};
	static const uint16_t interpreting[] = {
		0x41, 0xc7, 0x86, ANY, ANY, ANY, ANY, 0xff, 0xff, 0xff, 0xff, /* mov [r14 + vm_state], -1 */
	};
	/* clang-format on */
	struct file_range all = { code->p_offset, code->p_offset + code->p_filesz };
	uint64_t entry = find_code(file->bytes, all, entering_trace, ARRAY_SIZE(entering_trace));
	struct file_range vm = exports_function_at(file, entry - code->p_offset + code->p_vaddr);
	uint64_t state = find_code(file->bytes, vm, interpreting, ARRAY_SIZE(interpreting));

	*luajit_layout_of(found) = (struct luajit_layout){
		.traces = operand_at(file, entry + 3),
		.trace_base = operand_at(file, entry + ARRAY_SIZE(entering_trace) - 4),
		.vm_state = operand_at(file, state + 3),
	};
	found->own_start = vm.start;
	found->own_end = vm.end;
	return entry && state;
}

static bool detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct wanted_symbol symbol = { .name = "luaJIT_setmode" };

	exports_find(file, &symbol, 1);

	const GElf_Phdr *code = symbol.address ? elf_file_code_at(file, symbol.address) : NULL;

	if (code && !TARGET_IS_ARM64 && read_layout(file, code, found))
		*globals = symbol.address;
	return code;
}

/* ---- Names ---- */

/* From its first line. */
static void tidy_name(struct buffer *name)
{
	scoped_free char *line = mem_strdup(name->items);

	buffer_clear(name);
	if (!strcmp(line, "0"))
		buffer_add_string(name, "main chunk");
	else
		buffer_printf(name, *line ? "function <%s>" : "function", line);
}

static bool needs_source(unsigned int version, const char *source_path)
{
	return text_ends_with(source_path, ".lua");
}

static bool is_in_name(char c)
{
	return isalnum(c) || c == '_' || c == '.' || c == ':' || c & 0x80;
}

/* The name in "function NAME(", or in "NAME = function(". A line with two functions gives none. */
static bool qualify(const char *source, const char *name, uint64_t line, struct buffer *qualified)
{
	for (uint64_t i = 1; source && i < line; i++)
		source = strchr(source, '\n') ? strchr(source, '\n') + 1 : NULL;

	scoped_free char *text = mem_strndup(source ?: "", line ? strcspn(source ?: "", "\n") : 0);
	const char *word = NULL;

	for (const char *at = text; (at = strstr(at, "function")); at++) {
		if ((at > text && is_in_name(at[-1])) || is_in_name(at[strlen("function")]))
			continue;
		if (word)
			return false;
		word = at;
	}
	if (!word)
		return false;

	const char *start = word + strlen("function") + strspn(word + strlen("function"), " \t"),
		   *end = start;

	while (is_in_name(*end))
		end++;
	if (end == start) {
		for (end = word; end > text && strchr(" \t=", end[-1]);)
			end--;
		for (start = end;
		     start > text && is_in_name(start[-1]) && memchr(end, '=', word - end);)
			start--;
	}
	buffer_add(qualified, start, end - start);
	return end > start;
}

/* ---- Advice ---- */

static bool owns_file(const char *name)
{
	return text_after(name, "libluajit") || text_after(name, "luajit");
}

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "lua", "liblua", NULL };
	static const char *const evaluators[] = { "luaV_execute", "lj_BC_", NULL };

	if (advice_file_is(file, files) || owns_file(file) ||
	    advice_function_is(function, evaluators))
		return PART_INTERPRETER;
	return PART_NONE;
}

static const char not_named[] =
	"Lua's functions are named only for " VERSIONS ONCE_UNWINDER_IS_LOADED;

static const struct advice_ops advice = {
	.native_part = native_part,
	.interpreted = not_named,
	.truncated = not_named,
	.problems[PROBLEM_NO_MAP] = not_named,
	.problems[PROBLEM_UNKNOWN_VERSION] = not_named,
};

static const struct interpreter_ops interpreter = {
	.style = RUNTIME_ON_STACK,
	.object = lua_object,
	.object_end = lua_object_end,
	.replay = stack_replay,
	.path = "[lua]",
	.tidy_name = tidy_name,
	.needs_source = needs_source,
	.qualify = qualify,
};

const struct runtime lua_runtime = {
	.name = "LuaJIT",
	.frame_type = "luajit",
	.owns_file = owns_file,
	.detect = detect,
	.versions = VERSIONS,
	.interpreter = &interpreter,
	.advice = &advice,
};
