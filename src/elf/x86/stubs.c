/* PLT stubs on x86. They break the rule that a function is entered with only a return address. */
#include "elf/arch.h"
#include "elf/x86/rules.h"

#define PLT_ENTRY_SIZE 16
#define JUMP_THROUGH_SLOT 0x25ff /* and a displacement */

static bool code_is(const struct cursor *code, size_t at, const char *bytes)
{
	struct cursor c = cursor_at(code, at);
	const void *found = cursor_bytes(&c, strlen(bytes));

	return found && !memcmp(found, bytes, strlen(bytes));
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
	{ "\xf3\x0f\x1e\xfb", 4, false, false }, /* endbr32 */
	{ "\xff\xb3", 6, true, false },		 /* push 4(%ebx) */
	{ "\xff\xa3", 6, false, false },	 /* jmp *slot(%ebx) */
	{ "\xe9", 5, false, true },		 /* jmp to the header */
};

static void add_plt_entry(const struct cursor *code, size_t at, uint64_t address, unsigned int word,
			  struct rows *rows)
{
	/* The usual header is entered with the entry's index already pushed. */
	int32_t depth =
		code_is(code, at, "\xff\x35") || code_is(code, at, "\xff\xb3") ? (int32_t)word : 0;

	for (size_t end = at + PLT_ENTRY_SIZE; at < end;) {
		size_t i = 0;

		while (i < ARRAY_SIZE(plt_instructions) &&
		       !code_is(code, at, plt_instructions[i].prefix))
			i++;
		if (i == ARRAY_SIZE(plt_instructions))
			return;
		rows_add(rows, address + at, rule_above_sp(depth, word));
		if (plt_instructions[i].leaves)
			return;
		depth += plt_instructions[i].pushes ? (int32_t)word : 0;
		at += plt_instructions[i].length;
	}
}

void arch_add_stub_rows(const struct elf_section *section, unsigned int word, struct rows *rows)
{
	struct cursor code = elf_section_bytes(section);

	for (size_t at = 0; at < code.size; at += PLT_ENTRY_SIZE)
		add_plt_entry(&code, at, section->header.sh_addr, word, rows);
}

const struct plt_relocations arch_relocations = { R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT,
						  R_X86_64_IRELATIVE };

/* Stubs that are never bound lazily may be a bare jump. Not every linker says so. */
size_t arch_stub_size(const struct elf_section *section, size_t *first)
{
	struct cursor code = elf_section_bytes(section), second = cursor_at(&code, 8);

	*first = 0;
	return section->header.sh_entsize == 8 || cursor_u16(&second) == JUMP_THROUGH_SLOT ? 8 : 16;
}

uint64_t arch_stub_slot(struct cursor code, uint64_t section_address)
{
	bool jumps = cursor_u16(&code) == JUMP_THROUGH_SLOT;
	int32_t displacement = (int32_t)cursor_u32(&code);

	return jumps && !code.failed ? section_address + code.at + displacement : 0;
}
