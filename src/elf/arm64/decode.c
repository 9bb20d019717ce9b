/* arm64 instructions. They have one size, and the few that matter are told apart by masks. */
#include "elf/instruction.h"

#define BIT(reg) (1U << (reg))
#define REG_ZERO 31 /* where an instruction cannot name sp, that number stands for zero */

#define NOP 0xd503201f
#define SYSTEM_CALL 0xd4000001
#define SIGNAL_RETURN 0xd4000001d2801168 /* mov x8, #139; svc #0 */

const struct convention *arch_convention(unsigned int word)
{
	static const struct convention convention = {
		8, 0, BIT(REG_SP) | (BIT(REG_RETURN) - BIT(19)), 8, 0, 1, { 220, 435 }, { 93, 94 },
	};

	return &convention;
}

static uint32_t bits(uint32_t word, int lowest, int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, int lowest, int count)
{
	return (int32_t)(bits(word, lowest, count) << (32 - count)) >> (32 - count);
}

static void add(struct instruction *out, enum effect_kind kind, uint8_t reg, uint8_t base,
		int32_t offset)
{
	instruction_add_effect(out, (struct effect){ kind, reg, base, 0, offset });
}

static void clobber(struct instruction *out, uint32_t reg)
{
	if (reg != REG_ZERO)
		out->clobbers |= BIT(reg);
}

static void transfer_word(struct instruction *out, bool is_load, uint8_t reg, uint8_t base,
			  int32_t offset)
{
	if (!is_load)
		add(out, EFFECT_STORE, reg == REG_ZERO ? REG_NONE : reg, base, offset);
	else if (reg == base || reg == REG_ZERO)
		clobber(out, reg);
	else
		add(out, EFFECT_LOAD, reg, base, offset);
	out->begins_frame |= !is_load && reg == REG_RETURN && base == REG_SP;
}

static void decode_memory(uint32_t i, struct instruction *out)
{
	bool is_vector = bits(i, 26, 1), is_pair = (i & 0x3a000000) == 0x28000000;
	bool is_unscaled = (i & 0x3b200000) == 0x38000000,
	     is_scaled = (i & 0x3b000000) == 0x39000000;
	bool is_load = is_pair ? bits(i, 22, 1) : bits(i, 22, 2);
	bool is_word =
		!is_vector && bits(i, 30, 2) == (is_pair ? 2 : 3) && (is_pair || !bits(i, 23, 1));
	bool moves = is_pair ? bits(i, 23, 1) : is_unscaled && bits(i, 10, 1);
	bool is_after = moves && !bits(i, is_pair ? 24 : 11, 1);
	int32_t offset = is_pair ? signed_bits(i, 15, 7) *
					   (4 << (is_vector ? bits(i, 30, 2) : bits(i, 31, 1)))
			 : is_unscaled ? signed_bits(i, 12, 9)
				       : (int32_t)(8 * bits(i, 10, 12));
	uint8_t base = bits(i, 5, 5);

	for (int n = 0; n <= is_pair; n++) {
		uint8_t reg = bits(i, n ? 10 : 0, 5);

		if (is_word && (is_pair || is_unscaled || is_scaled))
			transfer_word(out, is_load, reg, base, (is_after ? 0 : offset) + 8 * n);
		else if (is_load && !is_vector && !(bits(i, 30, 2) == 3 && bits(i, 22, 2) == 2))
			clobber(out, reg); /* a prefetch has a kind there, and no register */
	}
	if (moves)
		add(out, EFFECT_SET, base, base, offset);
}

static void decode_arithmetic(uint32_t i, struct instruction *out)
{
	uint8_t to = bits(i, 0, 5), from = bits(i, 5, 5), other = bits(i, 16, 5);
	bool subtracts = bits(i, 30, 1);
	int32_t amount = (int32_t)(bits(i, 10, 12) << 12 * bits(i, 22, 1));

	if ((i & 0xbf800000) == 0x91000000) /* add, sub: a constant */
		add(out, EFFECT_SET, to, from, subtracts ? -amount : amount);
	else if ((i & 0xbfe0fc00) == 0x8b206000) /* add, sub: a register, where sp may be named */
		instruction_add_effect(out, (struct effect){ subtracts ? EFFECT_SUB : EFFECT_ADD,
							     to, from, other, 0 });
	else if ((i & 0xffe0ffe0) == 0xaa0003e0 && to != REG_ZERO && other != REG_ZERO) /* mov */
		add(out, EFFECT_SET, to, other, 0);
	else if ((i & 0x7fe00000) == 0x52800000 && to != REG_ZERO) /* movz */
		add(out, EFFECT_SET, to, REG_NONE, (int32_t)bits(i, 5, 16));
	else if ((i & 0xffe0ffff) == 0xeb2063ff) /* cmp sp */
		add(out, EFFECT_COMPARE_SP, other, REG_NONE, 0);
	else if ((i & 0x3fe00000) == 0x0b200000 || /* any other add or sub that may name sp */
		 ((i & 0x1f800000) == 0x12000000 && bits(i, 29, 2) != 3)) /* and, to align it */
		out->clobbers = BIT(to);
	else if ((i & 0x1fe00000) != 0x1a400000) /* a conditional compare has flags there */
		clobber(out, to);
}

static void decode_branch(uint32_t i, uint64_t address, struct instruction *out)
{
	bool is_conditional = (i & 0xff000000) == 0x54000000,
	     tests_zero = (i & 0x7e000000) == 0x34000000;

	if ((i & 0x7c000000) == 0x14000000) { /* b, bl */
		out->transfer = i >> 31 ? TRANSFER_CALL : TRANSFER_JUMP;
		out->target = address + 4L * signed_bits(i, 0, 26);
	} else if (is_conditional || tests_zero) {
		uint32_t condition = tests_zero ? bits(i, 24, 1) : bits(i, 0, 4);

		out->transfer =
			condition > 1 ? TRANSFER_BRANCH : TRANSFER_BRANCH_IF_EQUAL + condition;
		out->target = address + 4L * signed_bits(i, 5, 19);
	} else if ((i & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		out->transfer = TRANSFER_BRANCH;
		out->target = address + 4L * signed_bits(i, 5, 14);
	} else if ((i & 0xfe000000) == 0xd6000000) { /* br, blr, ret; with signed pointers too */
		out->transfer = bits(i, 21, 3) == 0   ? TRANSFER_JUMP_INDIRECT
				: bits(i, 21, 3) == 1 ? TRANSFER_CALL_INDIRECT
						      : TRANSFER_RETURN;
	} else if (i == SYSTEM_CALL) {
		out->transfer = TRANSFER_SYSTEM_CALL;
		clobber(out, 0);
	} else if (i >> 24 == 0xd4) { /* brk, hlt */
		out->transfer = TRANSFER_TRAP;
	} else if (bits(i, 21, 1)) { /* mrs */
		clobber(out, bits(i, 0, 5));
	}
}

void arch_decode(const struct convention *convention, struct cursor code, uint64_t address,
		 struct instruction *instruction)
{
	struct cursor pair = code;
	uint32_t i = cursor_u32(&code);

	*instruction =
		(struct instruction){ .length = 4 - address % 4, .is_padding = i == NOP || !i };
	if (address % 4 || !(i >> 16) || (i & 0x1a000000) == 0x02000000) { /* or unallocated */
		instruction->transfer = TRANSFER_INVALID;
	} else if (cursor_u64(&pair) == SIGNAL_RETURN) {
		instruction->transfer = TRANSFER_SIGNAL_RETURN;
		instruction->length = 8;
	} else if ((i & 0x1c000000) == 0x14000000) {
		decode_branch(i, address, instruction);
	} else if ((i & 0x0a000000) == 0x08000000) {
		decode_memory(i, instruction);
	} else if ((i & 0x1c000000) == 0x10000000 || (i & 0x0e000000) == 0x0a000000) {
		decode_arithmetic(i, instruction);
	}
}
