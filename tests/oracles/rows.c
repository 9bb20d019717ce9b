/*
 * rows FILE...: checks the packed rows against libdw's own interpreter of the same unwind data, at
 * both ends of every range that libdw reports. Prints a line of totals for each file.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "oracle.h"

struct check {
	struct rule_reader reader;
	size_t checked, unsupported, wrong;
};

static bool cfa_agrees(Dwarf_Frame *frame, const struct rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;

	bool plain = ops[0].atom == DW_OP_bregx;
	uint64_t reg = plain ? ops[0].number : ops[0].atom - (uint64_t)DW_OP_breg0;

	if (reg != rule->cfa_reg ||
	    (int64_t)(plain ? ops[0].number2 : ops[0].number) != rule->cfa_offset)
		return false;
	if (rule->kind == RULE_PLT)
		return count == 9 && ops[4].atom == DW_OP_lit0 + rule->operand;
	if (rule->kind == RULE_CFA_INDEXED)
		return count == 7 && ops[1].atom == DW_OP_breg0 + rule->operand &&
		       ops[6].number == 8;
	if (rule->kind == RULE_CFA_LOADED)
		return count >= 2 && ops[1].atom == DW_OP_deref &&
		       (count > 2 ? ops[2].number : 0) == rule->operand;
	return count == 1;
}

/* Where libdw says that a register is: as rule.saved has it, with *from_bp. */
static int64_t saved_words(Dwarf_Frame *frame, int reg, bool *from_bp)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	*from_bp = false;
	if (dwarf_frame_register(frame, reg, memory, &ops, &count))
		return SAVED_LOST;
	if (!count)
		return ops ? SAVED_LOST : SAVED_SAME;
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return SAVED_LOST;
	*from_bp = ops[1].atom == DW_OP_breg0 + REG_BP;

	int64_t words = (int64_t)ops[1].number / 8;

	return (*from_bp || ops[1].atom == DW_OP_plus_uconst) && words == (int8_t)words
		       ? words
		       : SAVED_LOST;
}

static bool is_in_register(Dwarf_Frame *frame, int reg, unsigned int holder)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	return !dwarf_frame_register(frame, reg, memory, &ops, &count) && count == 1 &&
	       ops->atom == DW_OP_regx && ops->number == holder;
}

static bool agrees(Dwarf_Frame *frame, bool is_signal, const struct rule *rule)
{
	bool from_bp;
	int64_t return_words = saved_words(frame, REG_RETURN, &from_bp);

	if (is_signal || rule->kind == RULE_SIGNAL)
		return is_signal && rule->kind == RULE_SIGNAL;
	if (rule->kind == RULE_ENTRY)
		return return_words == SAVED_LOST;
	if (is_in_register(frame, REG_SP, rule->cfa_reg)) /* longjmp */
		return !rule->cfa_offset && is_in_register(frame, REG_RETURN, rule->operand);
	if (!cfa_agrees(frame, rule) ||
	    return_words != (rule->flags & RULE_RETURN_IN_REG ? SAVED_LOST : -1))
		return false;
	for (unsigned int i = 0; i < SAVED_REGS; i++) {
		int64_t words = saved_words(frame, (int)saved_reg(i), &from_bp);

		/* libdw 0.188 leaves rbx out of the registers that are preserved by default. */
		if (saved_reg(i) == REG_BX && words == SAVED_LOST &&
		    rule->saved.words[i] == SAVED_SAME)
			continue;
		if (words != rule->saved.words[i] ||
		    (words != SAVED_LOST && from_bp != (rule->saved.from_bp >> i & 1)))
			return false;
	}
	return true;
}

static void check_segment(struct check *check, Dwarf_CFI *cfi, const GElf_Phdr *segment)
{
	for (uint64_t address = segment->p_vaddr, end;
	     address < segment->p_vaddr + segment->p_filesz; address = end) {
		scoped_free Dwarf_Frame *frame = NULL;
		bool is_signal;

		end = address + 1;
		if (dwarf_cfi_addrframe(cfi, address, &frame))
			continue;
		dwarf_frame_info(frame, NULL, &end, &is_signal);
		end = MAX(end, address + 1);
		for (int last = 0; last < 2; last++) {
			uint64_t at = last ? end - 1 : address;
			struct rule rule =
				rule_at(&check->reader, at - segment->p_vaddr + segment->p_offset);

			check->checked++;
			if (rule.kind == RULE_UNSUPPORTED)
				check->unsupported++;
			else if (!agrees(frame, is_signal, &rule) && check->wrong++ < 5)
				printf("0x%lx: kind %u, r%u%+d\n", at, rule.kind, rule.cfa_reg,
				       rule.cfa_offset);
		}
	}
}

static bool check_file(const char *path)
{
	struct check check = { .reader.object = open_object(path, NULL) };
	scoped_fd fd = fs_open(O_RDONLY, "%s", path);
	scoped_elf_file file = {};

	elf_file_open(&file, fd);

	Dwarf_CFI *cfi = dwarf_getcfi_elf(file.elf);

	vec_for_each(segment, &file.segments)
		if (elf_segment_is_code(segment))
			check_segment(&check, cfi, segment);
	printf("%s: %zu addresses, %zu unsupported, %zu wrong\n", path, check.checked,
	       check.unsupported, check.wrong);
	dwarf_cfi_end(cfi);
	rule_reader_deinit(&check.reader);
	return check.checked && !check.wrong && check.unsupported * 100 < check.checked;
}

int main(int argc, char **argv)
{
	bool passed = argc > 1;

	for (int i = 1; i < argc; i++)
		passed &= check_file(argv[i]);
	return !passed;
}
