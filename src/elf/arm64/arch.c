#include "elf/arch.h"

#define PLT_HEADER_SIZE 32
#define ADRP_X16 0x90000010
#define ADRP_MASK 0x9f00001f
#define LOAD_X17_FROM_X16 0xf9400211
#define LOAD_MASK 0xffc003ff
#define PUSH_X16_AND_X30 0xa9bf7bf0
#define BRANCH_TO_X17 0xd61f0220
#define ADRP_PAGE 4096UL

bool arch_owns(const struct elf_file *file)
{
	return file->header.e_machine == EM_AARCH64 && elf_file_word(file) == 8;
}

unsigned int arch_column(uint64_t number, unsigned int word)
{
	return MIN(number, COLUMNS);
}

static bool is_below_cfa(const struct column *column)
{
	return column->where == AT_CFA && column->value < 0 && column->value > INT32_MIN;
}

/* A few assembly functions keep their return address in another register. */
bool arch_set_saved(struct rule *rule, const struct column columns[COLUMNS], uint64_t return_column,
		    int word)
{
	const struct column *ret = &columns[return_column], *fp = &columns[REG_FP];
	uint64_t holder = ret->where == IN_REGISTER ? (uint64_t)ret->value
			  : ret->where == SAME	    ? return_column
						    : REGS;

	/* glibc's lazy binding leaves the 16 bytes that the PLT has pushed out of its CFA. */
	if (ret->where == AT_CFA && ret->value == 8 && rule->cfa_offset < INT32_MAX - 16) {
		rule->cfa_offset += 16;
		rule->saved.return_at = -8;
	} else if (is_below_cfa(ret)) {
		rule->saved.return_at = (int32_t)ret->value;
	} else if (holder < REG_SP && rule->kind == RULE_CFA) {
		rule->flags = RULE_RETURN_IN_REG;
		rule->operand = holder;
	} else {
		return false;
	}
	if (is_below_cfa(fp))
		rule->saved.fp_at = (int32_t)fp->value;
	return fp->where == SAME || is_below_cfa(fp);
}

/* Go saves the return address at the bottom of a frame, and fp just below that, where fp points. */
struct rule arch_go_rule(int32_t depth, bool switched, unsigned int word)
{
	return (struct rule){
		.kind = RULE_CFA,
		.cfa_reg = switched ? REG_FP : REG_SP,
		.cfa_offset = depth + (switched ? 8 : 0),
		.operand = REG_RETURN,
		.flags = RULE_KEEPS_G | (depth ? 0 : RULE_RETURN_IN_REG),
		.saved = { -depth, depth ? -depth - 8 : 0 },
	};
}

/* They have frames in every version, but until 1.21 load fp anew. Its table is like 1.20's. */
bool arch_go_keeps_frame(bool has_frame, bool since_1_20)
{
	return has_frame && since_1_20;
}

const struct plt_relocations arch_relocations = { R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
						  R_AARCH64_IRELATIVE };

static bool is_adrp_at(const struct cursor *code, size_t at)
{
	struct cursor instruction = cursor_at(code, at);

	return (cursor_u32(&instruction) & ADRP_MASK) == ADRP_X16;
}

/* Only the header has a frame: it pushes 16 bytes for the lazy binder, and then jumps there. */
void arch_add_stub_rows(const struct elf_section *section, unsigned int word, struct rows *rows)
{
	struct cursor code = elf_section_bytes(section);
	struct rule rule = { 0, RULE_CFA, REG_SP, REG_RETURN, RULE_RETURN_IN_REG, {} };

	while (cursor_left(&code)) {
		rows_add(rows, section->header.sh_addr + code.at, rule);

		uint32_t instruction = cursor_u32(&code);

		if (instruction == PUSH_X16_AND_X30 || instruction == BRANCH_TO_X17)
			rule.cfa_offset = instruction == PUSH_X16_AND_X30 ? 16 : 0;
	}
}

/* With branch protection they are 24 bytes. */
size_t arch_stub_size(const struct elf_section *section, size_t *first)
{
	struct cursor code = elf_section_bytes(section);

	*first = is_adrp_at(&code, 0) ? 0 : PLT_HEADER_SIZE;
	return code.size < *first + 24 || is_adrp_at(&code, *first + 16) ? 16 : 24;
}

uint64_t arch_stub_slot(struct cursor code, uint64_t section_address)
{
	uint64_t page = (section_address + code.at) & -ADRP_PAGE;
	bool is_aligned = code.at % 4 == 0;
	uint32_t adrp = cursor_u32(&code), load = cursor_u32(&code);
	int64_t pages =
		(int64_t)((uint64_t)((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 43) >> 43;

	if (!is_aligned || (adrp & ADRP_MASK) != ADRP_X16 ||
	    (load & LOAD_MASK) != LOAD_X17_FROM_X16)
		return 0;
	return page + pages * ADRP_PAGE + 8UL * (load >> 10 & 0xfff);
}
