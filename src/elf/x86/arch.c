#include "elf/arch.h"

#include "elf/x86/rules.h"

bool arch_owns(const struct elf_file *file)
{
	return file->header.e_machine == (elf_file_word(file) == 8 ? EM_X86_64 : EM_386);
}

unsigned int arch_column(uint64_t number, unsigned int word)
{
	static const uint8_t narrow[] = { REG_AX, REG_CX,    REG_DX,	REG_BX,	   REG_SP,
					  REG_BP, REG_SI_32, REG_DI_32, REG_RETURN };

	if (word == 8)
		return MIN(number, COLUMNS);
	return number < ARRAY_SIZE(narrow) ? narrow[number] : COLUMNS;
}

static bool fits_in_words(int64_t offset, int word)
{
	return offset % word == 0 && offset / word > SAVED_LOST && offset / word <= INT8_MAX;
}

static void set_saved(struct rule *rule, unsigned int i, const struct column *column, int word)
{
	if (column->where == SAME)
		return;
	rule->saved.words[i] = SAVED_LOST;
	if (column->where == AT_BP && fits_in_words(column->value, word))
		rule->saved.from_bp |= 1U << i;
	else if (column->where != AT_CFA || !column->value || !fits_in_words(column->value, word))
		return;
	rule->saved.words[i] = (int8_t)(column->value / word);
}

bool arch_set_saved(struct rule *rule, const struct column columns[COLUMNS], uint64_t return_column,
		    int word)
{
	const struct column *ret = &columns[return_column];

	if (ret->where == IN_REGISTER && (uint64_t)ret->value < REGS && rule->kind == RULE_CFA) {
		rule->flags = RULE_RETURN_IN_REG;
		rule->operand = ret->value;
	} else if (ret->where != AT_CFA || ret->value != -word) {
		return false;
	}
	for (unsigned int i = 0; i < SAVED_REGS; i++)
		set_saved(rule, i, &columns[saved_reg(i)], word);
	return true;
}

/* Go saves nothing but r14, which holds the goroutine, and bp, which points into its own frame. */
struct rule arch_go_rule(int32_t depth, bool switched, unsigned int word)
{
	struct rule rule = rule_above_sp(switched ? 8 : depth, word);

	for (unsigned int i = 0; i < SAVED_REGS; i++)
		if (saved_reg(i) != REG_14)
			rule.saved.words[i] = SAVED_LOST;
	if (word == 8)
		rule.saved.words[SAVED_FP] = depth ? -2 : SAVED_SAME;
	rule.cfa_reg = switched ? REG_BP : REG_SP;
	return rule;
}

bool arch_go_keeps_frame(bool has_frame, bool since_1_20)
{
	return has_frame;
}
