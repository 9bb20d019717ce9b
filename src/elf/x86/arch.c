#include "elf/arch.h"

#include "elf/x86/rules.h"

#define JUMP_THROUGH_SLOT 0x25ff /* and a displacement */

bool arch_owns(const struct elf_file *file)
{
	return file->header.e_machine == EM_X86_64 && file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static bool fits_in_words(int64_t offset)
{
	return offset % 8 == 0 && offset / 8 > SAVED_LOST && offset / 8 <= INT8_MAX;
}

static void set_saved(struct rule *rule, unsigned int i, const struct column *column)
{
	if (column->where == SAME)
		return;
	rule->saved.words[i] = SAVED_LOST;
	if (column->where == AT_BP && fits_in_words(column->value))
		rule->saved.from_bp |= 1U << i;
	else if (column->where != AT_CFA || !column->value || !fits_in_words(column->value))
		return;
	rule->saved.words[i] = (int8_t)(column->value / 8);
}

bool arch_set_saved(struct rule *rule, const struct column columns[COLUMNS], uint64_t return_column)
{
	const struct column *ret = &columns[return_column];

	if (ret->where == IN_REGISTER && (uint64_t)ret->value < REGS && rule->kind == RULE_CFA) {
		rule->flags = RULE_RETURN_IN_REG;
		rule->operand = ret->value;
	} else if (ret->where != AT_CFA || ret->value != -8) {
		return false;
	}
	for (unsigned int i = 0; i < SAVED_REGS; i++)
		set_saved(rule, i, &columns[saved_reg(i)]);
	return true;
}

/* Go saves nothing but r14, which holds the goroutine, and bp, which points into its own frame. */
struct rule arch_go_rule(int32_t depth, bool switched)
{
	struct rule rule = rule_above_sp(switched ? 8 : depth);

	for (unsigned int i = 0; i < SAVED_REGS; i++)
		if (saved_reg(i) != REG_14)
			rule.saved.words[i] = SAVED_LOST;
	rule.saved.words[SAVED_BP] = depth ? -2 : SAVED_SAME;
	rule.cfa_reg = switched ? REG_BP : REG_SP;
	return rule;
}

bool arch_go_keeps_frame(bool has_frame, bool since_1_20)
{
	return has_frame;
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
