/* The few shapes of x86-64 code that can be recognised without unwind data. */
#include "elf/arch.h"
#include "elf/gaps.h"
#include "elf/x86/rules.h"

#define PLT_ENTRY_SIZE 16

/* Whether the code at `at` starts with these bytes. */
#define code_is(code, at, bytes) code_matches(code, at, bytes, sizeof(bytes) - 1)

static bool code_matches(const struct cursor *code, size_t at, const char *bytes, size_t size)
{
	struct cursor c = cursor_at(code, at);
	const void *found = cursor_bytes(&c, size);

	return found && !memcmp(found, bytes, size);
}

/* Every instruction that linkers put in a PLT. */
static const struct {
	const char *prefix;
	uint8_t length;
	bool pushes, leaves;
} plt_instructions[] = {
	{ "\xf3\x0f\x1e\xfa", 4, false, false }, /* endbr64 */
	{ "\xf2", 1, false, false },		 /* bnd */
	{ "\x41\xbb", 6, false, false },	 /* mov $index,%r11d */
	{ "\x68", 5, true, false },		 /* push $index */
	{ "\x41\x53", 2, true, false },		 /* push %r11 */
	{ "\xff\x35", 6, true, false },		 /* push GOT+8(%rip) */
	{ "\xff\x25", 6, false, false },	 /* jmp *slot(%rip), perhaps to the next one */
	{ "\xe9", 5, false, true },		 /* jmp to the header */
};

static void add_plt_entry(const struct cursor *code, size_t at, uint64_t address, struct rows *rows)
{
	/* The usual header is entered with the entry's index already pushed. */
	int32_t depth = code_is(code, at, "\xff\x35") ? 8 : 0;

	for (size_t end = at + PLT_ENTRY_SIZE; at < end;) {
		size_t i = 0;

		while (i < ARRAY_SIZE(plt_instructions) &&
		       !code_matches(code, at, plt_instructions[i].prefix,
				     strlen(plt_instructions[i].prefix)))
			i++;
		if (i == ARRAY_SIZE(plt_instructions))
			return;
		rows_add(rows, address + at, rule_above_sp(depth));
		if (plt_instructions[i].leaves)
			return;
		depth += plt_instructions[i].pushes ? 8 : 0;
		at += plt_instructions[i].length;
	}
}

/* _init and _fini: one word is set aside at the start, and given back before the final ret. */
static void add_init(const struct cursor *code, uint64_t address, struct rows *rows)
{
	size_t at = code_is(code, 0, "\xf3\x0f\x1e\xfa") ? 4 : 0;
	size_t length = code_is(code, at, "\x48\x83\xec\x08") ? 4 : code_is(code, at, "\x50");

	if (!length)
		return;
	rows_add(rows, address, rule_above_sp(0));
	rows_add(rows, address + at + length, rule_above_sp(8));
	rows_add(rows, address + code->size - 1, rule_above_sp(0));
}

/*
 * gcc's crtbegin, found by the "cmpb $0,completed; jne; push %rbp" of __do_global_dtors_aux. Only
 * that function has a frame: two others lie before it, and frame_dummy after it.
 */
static void add_crt_stubs(const struct cursor *code, size_t at, uint64_t address,
			  struct rule otherwise, struct rows *rows)
{
	const size_t before = 0x74, longest = 0x40, after = 0x16;
	struct rule pushed = rule_above_sp(8);

	if (!code_is(code, at + 6, "\x00\x75") || !code_is(code, at + 9, "\x55"))
		return;
	pushed.saved.words[SAVED_BP] = -2;
	for (size_t pop = at + 10; pop < at + longest; pop++) {
		if (!code_is(code, pop - 1, "\x01\x5d\xc3"))
			continue;
		rows_add(rows, address + (at > before ? at - before : 0), rule_above_sp(0));
		rows_add(rows, address + at + 10, pushed);
		rows_add(rows, address + pop + 1, rule_above_sp(0));
		if (pop + after < code->size)
			rows_add(rows, address + pop + after, otherwise);
		return;
	}
}

static bool keeps_frame_pointers(const struct cursor *code)
{
	size_t prologues = 0;

	for (size_t at = 0; at < code->size; at++)
		prologues += code->base[at] == 0x55 && code_is(code, at, "\x55\x48\x89\xe5");
	return prologues * BYTES_PER_PROLOGUE >= code->size;
}

static void add_unknown_code(const struct cursor *code, uint64_t address, struct rows *rows)
{
	static const char sigreturn[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
	struct rule otherwise =
		rule_of_kind(keeps_frame_pointers(code) ? RULE_FRAME_POINTER : RULE_NONE);

	rows_add(rows, address, otherwise);
	for (size_t at = 0; at < code->size; at++) {
		if (code->base[at] == 0x80 && code_is(code, at, "\x80\x3d"))
			add_crt_stubs(code, at, address, otherwise, rows);
		if (code->base[at] == 0x48 && at && code_is(code, at, sigreturn)) {
			/* A handler returns to the first byte, so the one before is looked up. */
			rows_add(rows, address + at - 1, rule_of_kind(RULE_SIGNAL));
			rows_add(rows, address + at + sizeof(sigreturn) - 1, otherwise);
		}
	}
}

void arch_add_gap(const struct cursor *code, uint64_t address, const struct elf_section *section,
		  bool is_whole, struct rows *rows)
{
	if (section && elf_section_is_plt(section)) {
		for (size_t at = (section->header.sh_addr - address) % PLT_ENTRY_SIZE;
		     at < code->size; at += PLT_ENTRY_SIZE)
			add_plt_entry(code, at, address, rows);
	} else if (section && is_whole &&
		   (!strcmp(section->name, ".init") || !strcmp(section->name, ".fini"))) {
		add_init(code, address, rows);
	} else if (code->size >= MIN_GAP_SIZE) {
		add_unknown_code(code, address, rows);
	}
}
