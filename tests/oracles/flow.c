/*
 * objdump -d FILE | flow FILE: hides the file's unwind data from the analysis of instructions, and
 * compares its rules with the real ones at every instruction but padding. Prints the totals, and
 * with a second argument each instruction that is wrong or has no answer.
 */
#include "base/text.h"
#include "elf/arch.h"
#include "oracle.h"

static bool is_frame(const struct rule *rule)
{
	return rule->kind == RULE_CFA || rule->kind == RULE_CFA_LOADED;
}

/*
 * Compilers describe a save some instructions after it, and a restore late or never. In between,
 * the register and its slot hold the same, so only a call must find it where they say.
 */
static bool slot_agrees(int real, int ours, bool is_call)
{
	return real == ours || (!is_call && (!real || !ours));
}

#if TARGET_IS_ARM64
static bool saved_agrees(const struct rule *real, const struct rule *ours, bool is_call)
{
	return slot_agrees(real->saved.return_at, ours->saved.return_at, is_call) &&
	       slot_agrees(real->saved.fp_at, ours->saved.fp_at, is_call);
}
#else
/* A register that we give as lost truncates the stack if a caller needs it, which is not wrong. */
static bool saved_agrees(const struct rule *real, const struct rule *ours, bool is_call)
{
	for (unsigned int i = 0; i < SAVED_REGS; i++)
		if (ours->saved.words[i] != SAVED_LOST &&
		    !slot_agrees(real->saved.words[i], ours->saved.words[i], is_call))
			return false;
	return (real->flags & RULE_RETURN_IN_REG) == (ours->flags & RULE_RETURN_IN_REG);
}
#endif

static bool agrees(const struct rule *real, const struct rule *ours, bool is_call)
{
	if (!is_frame(real) || !is_frame(ours))
		return real->kind == ours->kind;
	return real->kind == ours->kind && real->cfa_reg == ours->cfa_reg &&
	       real->cfa_offset == ours->cfa_offset &&
	       (real->kind == RULE_CFA || real->operand == ours->operand) &&
	       saved_agrees(real, ours, is_call);
}

/*
 * Assembly often has its CFA in a copy of the stack pointer, where we go on counting from the stack
 * pointer itself. This counts along from the real rule, by objdump's text, to compare the two.
 */
static void track_depth(const char *text, int64_t *depth)
{
	const char *amount = strstr(text, "$0x"), *last = strrchr(text, ',');
	bool is_sum = amount && (text_after(text, "sub ") || text_after(text, "add "));

	if (*depth && (text_after(text, "push") || text_after(text, "pop ")))
		*depth += text[1] == 'u' ? 8 : -8;
	else if (*depth && last && !strcmp(last, ",%rsp") && is_sum)
		*depth += (text[0] == 's' ? 1 : -1) * (int64_t)strtoull(amount + 1, NULL, 16);
	else if (last && !strcmp(last, ",%rsp"))
		*depth = 0;
}

/* Gives the address and the text of a line of objdump's, if it has an instruction. */
static const char *read_instruction(char *line, uint64_t *address)
{
	char *end;

	*address = strtoull(line, &end, 16);
	line[strcspn(line, "\n")] = '\0';
	if (line[0] != ' ' || *end != ':' || strstr(end, "nop") || strstr(end, "xchg   %ax,%ax") ||
	    strstr(end, "int3"))
		return NULL;
	return end + 1 + strspn(end + 1, " \t");
}

static uint64_t offset_of(const struct elf_file *file, uint64_t address)
{
	return elf_file_at(file, address).base - file->bytes.base;
}

int main(int argc, char **argv)
{
	struct rule_reader real = { .object = open_object(argv[1], NULL) };
	struct rule_reader hidden = {
		.object = object_create(
			(int[OBJECT_FILES]){ fs_open(O_RDONLY, "%s", argv[1]), -1, -1 },
			&(struct go_location){}),
	};
	size_t all = 0, answered = 0, wrong = 0;
	char line[4096];
	uint64_t address;
	int64_t depth = 0; /* from sp to the real CFA; 0 if unknown */

	hidden.object->has_cfi = true;
	while (fgets(line, sizeof(line), stdin)) {
		const char *text = read_instruction(line, &address);

		if (!text)
			continue;

		uint64_t offset = offset_of(&hidden.object->files[OBJECT_MAIN], address);
		struct rule theirs = rule_at(&real, offset), ours = rule_at(&hidden, offset);
		bool is_call = text_after(text, "call") || text_after(text, "bl\t") ||
			       text_after(text, "blr");

		if (theirs.kind == RULE_CFA && theirs.cfa_reg == REG_SP)
			depth = theirs.cfa_offset;
		if (theirs.kind == RULE_CFA && ours.cfa_reg == REG_SP && depth &&
		    !TARGET_IS_ARM64) {
			theirs.cfa_reg = REG_SP;
			theirs.cfa_offset = (int32_t)depth;
		}
		track_depth(text, &depth);
		/* On arm64 we count from sp where we can, and its depth is not in such a rule. */
		if (TARGET_IS_ARM64 && theirs.cfa_reg == REG_FP && ours.cfa_reg == REG_SP)
			continue;
		if (theirs.flags & RULE_INFERRED ||
		    (!is_frame(&theirs) && theirs.kind != RULE_ENTRY))
			continue;

		bool is_wrong = ours.kind != RULE_NONE && !agrees(&theirs, &ours, is_call);

		all++;
		answered += ours.kind != RULE_NONE;
		wrong += is_wrong;
		if (argc > 2 && (is_wrong || ours.kind == RULE_NONE))
			printf("%s %lx: real %u r%u%+d, ours %u r%u%+d: %s\n",
			       is_wrong ? "wrong" : "none", address, theirs.kind, theirs.cfa_reg,
			       theirs.cfa_offset, ours.kind, ours.cfa_reg, ours.cfa_offset, text);
	}
	printf("%zu instructions, %zu answered, %zu wrong\n", all, answered, wrong);
	rule_reader_deinit(&real);
	rule_reader_deinit(&hidden);
	return 0;
}
