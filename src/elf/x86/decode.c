/* x86 instructions, through Capstone. */
#include <capstone/capstone.h>

#include "base/macros.h"
#include "elf/instruction.h"
#include "elf/x86/length.h"

#define BIT(reg) (1U << (reg))

const struct convention *arch_convention(unsigned int word)
{
	static const struct convention wide = {
		8,
		8,
		BIT(REG_SP) | BIT(REG_BX) | BIT(REG_BP) | BIT(REG_12) | BIT(REG_13) | BIT(REG_14) |
			BIT(REG_15),
		REG_AX,
		REG_AX,
		REG_SI,
		{ 56, 435 },
		{ 60, 231 },
	};
	static const struct convention narrow = {
		4,
		4,
		BIT(REG_SP) | BIT(REG_BX) | BIT(REG_BP) | BIT(REG_SI_32) | BIT(REG_DI_32),
		REG_AX,
		REG_AX,
		REG_CX,
		{ 120, 435 },
		{ 1, 252 },
	};

	return word == 8 ? &wide : &narrow;
}

struct decoder {
	const struct convention *convention;
	const cs_insn *source;
	const cs_x86_op *operands;
	struct instruction *out;
};

#define NAMED(x, reg)                                                                              \
	[X86_REG_R##x##X] = (reg) + 1, [X86_REG_E##x##X] = (reg) + 1,                              \
	[X86_REG_##x##X] = (reg) + 1, [X86_REG_##x##H] = (reg) + 1, [X86_REG_##x##L] = (reg) + 1
#define POINTER(x)                                                                                 \
	[X86_REG_R##x] = REG_##x + 1, [X86_REG_E##x] = REG_##x + 1, [X86_REG_##x] = REG_##x + 1,   \
	[X86_REG_##x##L] = REG_##x + 1
#define NUMBERED(n)                                                                                \
	[X86_REG_R##n] = REG_##n + 1, [X86_REG_R##n##D] = REG_##n + 1,                             \
	[X86_REG_R##n##W] = REG_##n + 1, [X86_REG_R##n##B] = REG_##n + 1

/* The general register that `name` is all or part of; or REG_NONE. */
static uint8_t reg_of(const struct decoder *d, unsigned int name)
{
	static const uint8_t plus_one[X86_REG_ENDING] = {
		NAMED(A, REG_AX), NAMED(B, REG_BX), NAMED(C, REG_CX), NAMED(D, REG_DX),
		POINTER(SI),	  POINTER(DI),	    POINTER(BP),      POINTER(SP),
		NUMBERED(8),	  NUMBERED(9),	    NUMBERED(10),     NUMBERED(11),
		NUMBERED(12),	  NUMBERED(13),	    NUMBERED(14),     NUMBERED(15),
	};
	uint8_t reg = name < X86_REG_ENDING ? plus_one[name] - 1 : REG_NONE;

	if (d->convention->word == 4 && (reg == REG_SI || reg == REG_DI))
		return reg == REG_SI ? REG_SI_32 : REG_DI_32;
	return reg;
}

static uint8_t any_reg(const struct decoder *d, const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? reg_of(d, operand->reg) : REG_NONE;
}

/* REG_NONE unless the operand is a whole register. */
static uint8_t whole_reg(const struct decoder *d, const cs_x86_op *operand)
{
	return operand->size == d->convention->word ? any_reg(d, operand) : REG_NONE;
}

static void clobber(struct decoder *d, uint8_t reg)
{
	if (reg != REG_NONE)
		d->out->clobbers |= BIT(reg);
}

static void add(struct decoder *d, enum effect_kind kind, uint8_t reg, uint8_t base, int64_t offset)
{
	instruction_add_effect(d->out, (struct effect){ kind, reg, base, 0, (int32_t)offset });
}

static bool is_memory(const cs_x86_op *operand)
{
	return operand->type == X86_OP_MEM && operand->mem.segment != X86_REG_FS &&
	       operand->mem.segment != X86_REG_GS;
}

/* Whether it is the memory at a register plus a constant. */
static bool is_based(const struct decoder *d, const cs_x86_op *operand)
{
	return is_memory(operand) && operand->mem.index == X86_REG_INVALID &&
	       reg_of(d, operand->mem.base) != REG_NONE;
}

/* The address of a memory operand that is relative to the instruction; else 0. */
static uint64_t relative_address(const struct decoder *d, const cs_x86_op *operand)
{
	return is_memory(operand) && operand->mem.base == X86_REG_RIP
		       ? d->source->address + d->source->size + operand->mem.disp
		       : 0;
}

/* Sets `reg` to the operand's value. False if that cannot be followed. */
static bool read_into(struct decoder *d, uint8_t reg, const cs_x86_op *operand)
{
	const x86_op_mem *memory = &operand->mem;

	if (whole_reg(d, operand) != REG_NONE) {
		add(d, EFFECT_SET, reg, whole_reg(d, operand), 0);
	} else if (is_based(d, operand) && operand->size == d->convention->word) {
		add(d, EFFECT_LOAD, reg, reg_of(d, memory->base), memory->disp);
	} else if (is_memory(operand) && memory->index != X86_REG_INVALID &&
		   memory->scale == operand->size && operand->size >= 4) {
		instruction_add_effect(d->out,
				       (struct effect){ EFFECT_ENTRY, reg, reg_of(d, memory->base),
							operand->size, (int32_t)memory->disp });
		d->out->mentioned = memory->base == X86_REG_INVALID ? memory->disp : 0;
	} else {
		return false;
	}
	return true;
}

static bool decode_move(struct decoder *d)
{
	const cs_x86_op *to = &d->operands[0], *from = &d->operands[1];

	if (is_based(d, to) && to->size == d->convention->word) {
		add(d, EFFECT_STORE, whole_reg(d, from), reg_of(d, to->mem.base), to->mem.disp);
		return true;
	}
	/* musl clears eax and then sets al, for the number of a system call. */
	if (any_reg(d, to) != REG_NONE && (to->size >= 4 || to->reg == X86_REG_AL) &&
	    from->type == X86_OP_IMM && (uint64_t)from->imm <= INT32_MAX) {
		add(d, EFFECT_SET, any_reg(d, to), REG_NONE, from->imm);
		return true;
	}
	return whole_reg(d, to) != REG_NONE && read_into(d, whole_reg(d, to), from);
}

static bool decode_address(struct decoder *d)
{
	const cs_x86_op *from = &d->operands[1];
	uint8_t to = whole_reg(d, &d->operands[0]);

	d->out->mentioned = relative_address(d, from);
	if (to == REG_NONE)
		return false;
	if (is_based(d, from))
		add(d, EFFECT_SET, to, reg_of(d, from->mem.base), from->mem.disp);
	else if (d->out->mentioned && d->out->mentioned <= INT32_MAX)
		add(d, EFFECT_SET, to, REG_NONE, (int64_t)d->out->mentioned);
	else if (from->mem.scale == 1 && !from->mem.disp && reg_of(d, from->mem.base) != REG_NONE &&
		 reg_of(d, from->mem.index) != REG_NONE)
		instruction_add_effect(d->out,
				       (struct effect){ EFFECT_ADD, to, reg_of(d, from->mem.base),
							reg_of(d, from->mem.index), 0 });
	return d->out->effect_count;
}

static bool decode_sum(struct decoder *d, bool subtracts)
{
	uint8_t to = whole_reg(d, &d->operands[0]), other = whole_reg(d, &d->operands[1]);
	int64_t amount = (int32_t)d->operands[1].imm;

	if (to != REG_NONE && d->operands[1].type == X86_OP_IMM)
		add(d, EFFECT_SET, to, to, subtracts ? -amount : amount);
	else if (to != REG_NONE && other != REG_NONE)
		instruction_add_effect(d->out, (struct effect){ subtracts ? EFFECT_SUB : EFFECT_ADD,
								to, to, other, 0 });
	return d->out->effect_count;
}

static bool decode_zeroing(struct decoder *d)
{
	uint8_t reg = any_reg(d, d->operands);

	if (reg != REG_NONE && d->operands->size >= 4 && reg == any_reg(d, &d->operands[1]))
		add(d, EFFECT_SET, reg, REG_NONE, 0);
	return d->out->effect_count;
}

static void decode_compare(struct decoder *d)
{
	uint8_t left = whole_reg(d, &d->operands[0]), right = whole_reg(d, &d->operands[1]);

	if (d->operands[1].type == X86_OP_IMM)
		add(d, EFFECT_LIMIT, REG_NONE, REG_NONE, d->operands[1].imm);
	else if (left == REG_SP || right == REG_SP)
		add(d, EFFECT_COMPARE_SP, left == REG_SP ? right : left, REG_NONE, 0);
}

static bool decode_exchange(struct decoder *d)
{
	uint8_t left = whole_reg(d, &d->operands[0]), right = whole_reg(d, &d->operands[1]);

	if (left == REG_NONE || right == REG_NONE)
		return false;
	add(d, EFFECT_SET, REG_TEMPORARY, left, 0);
	add(d, EFFECT_SET, left, right, 0);
	add(d, EFFECT_SET, right, REG_TEMPORARY, 0);
	return true;
}

static void push(struct decoder *d, uint8_t reg)
{
	add(d, EFFECT_STORE, reg, REG_SP, -d->convention->word);
	add(d, EFFECT_SET, REG_SP, REG_SP, -d->convention->word);
}

static void pop(struct decoder *d, uint8_t reg)
{
	if (reg != REG_NONE)
		add(d, EFFECT_LOAD, reg, REG_SP, 0);
	if (reg != REG_SP)
		add(d, EFFECT_SET, REG_SP, REG_SP, d->convention->word);
}

/* False for any instruction that is not followed. */
static bool decode_effects(struct decoder *d)
{
	bool is_16_bit = d->source->detail->x86.prefix[2] == X86_PREFIX_OPSIZE;

	switch (d->source->id) {
	case X86_INS_MOV:
		return decode_move(d);
	case X86_INS_MOVSXD:
		return whole_reg(d, d->operands) != REG_NONE &&
		       read_into(d, whole_reg(d, d->operands), &d->operands[1]);
	case X86_INS_LEA:
		return decode_address(d);
	case X86_INS_ADD:
	case X86_INS_SUB:
		return decode_sum(d, d->source->id == X86_INS_SUB);
	case X86_INS_XOR:
		return decode_zeroing(d);
	case X86_INS_CMP:
		decode_compare(d);
		return true;
	case X86_INS_XCHG:
		return decode_exchange(d);
	case X86_INS_PUSH:
	case X86_INS_PUSHFD:
	case X86_INS_PUSHFQ:
		if (!is_16_bit)
			push(d, whole_reg(d, d->operands));
		return !is_16_bit;
	case X86_INS_POP:
	case X86_INS_POPFD:
	case X86_INS_POPFQ:
		if (!is_16_bit)
			pop(d, whole_reg(d, d->operands));
		return !is_16_bit;
	case X86_INS_LEAVE:
		add(d, EFFECT_SET, REG_SP, REG_BP, 0);
		pop(d, REG_BP);
		return true;
	default:
		return false;
	}
}

/* Capstone's own flags on operands are wrong for many instructions, so it goes by their place. */
static void decode_clobbers(struct decoder *d)
{
	const cs_detail *detail = d->source->detail;

	for (int i = 0; i < detail->regs_write_count; i++)
		clobber(d, reg_of(d, detail->regs_write[i]));
	switch (d->source->id) {
	case X86_INS_TEST:
	case X86_INS_BT:
	case X86_INS_MUL:
	case X86_INS_DIV:
	case X86_INS_IDIV:
		return;
	case X86_INS_IMUL:
		if (detail->x86.op_count == 1)
			return;
		break;
	case X86_INS_XCHG:
	case X86_INS_XADD:
	case X86_INS_MULX:
		clobber(d, any_reg(d, &d->operands[1]));
		break;
	case X86_INS_CMPXCHG:
		clobber(d, REG_AX);
		break;
	case X86_INS_ENTER:
		clobber(d, REG_SP);
		clobber(d, REG_BP);
		break;
	}
	clobber(d, any_reg(d, d->operands));
}

static bool is_in_group(const cs_insn *source, uint8_t group)
{
	return memchr(source->detail->groups, group, source->detail->groups_count);
}

static enum transfer transfer_of(const struct decoder *d)
{
	bool is_direct = d->operands->type == X86_OP_IMM;

	switch (d->source->id) {
	case X86_INS_CALL:
		return is_direct ? TRANSFER_CALL : TRANSFER_CALL_INDIRECT;
	case X86_INS_JMP:
		return is_direct ? TRANSFER_JUMP : TRANSFER_JUMP_INDIRECT;
	case X86_INS_RET:
		return TRANSFER_RETURN;
	case X86_INS_JE:
		return TRANSFER_BRANCH_IF_EQUAL;
	case X86_INS_JNE:
		return TRANSFER_BRANCH_IF_UNEQUAL;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return TRANSFER_BRANCH;
	case X86_INS_SYSCALL:
		return TRANSFER_SYSTEM_CALL;
	case X86_INS_INT:
		return d->operands->imm == 0x80 ? TRANSFER_SYSTEM_CALL : TRANSFER_TRAP;
	case X86_INS_INT3:
	case X86_INS_HLT:
	case X86_INS_UD2:
		return TRANSFER_TRAP;
	case X86_INS_LCALL:
	case X86_INS_LJMP:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
		return TRANSFER_INVALID;
	default:
		return is_direct && is_in_group(d->source, X86_GRP_JUMP) ? TRANSFER_BRANCH
									 : TRANSFER_NONE;
	}
}

static void decode_transfer(struct decoder *d)
{
	struct instruction *out = d->out;

	out->target = d->operands->type == X86_OP_IMM ? (uint64_t)d->operands->imm
						      : relative_address(d, d->operands);
	if (out->transfer == TRANSFER_JUMP_INDIRECT) {
		read_into(d, REG_TEMPORARY, d->operands);
	} else if (out->transfer == TRANSFER_SYSTEM_CALL) {
		out->clobbers =
			BIT(REG_AX) | (d->convention->word == 8 ? BIT(REG_CX) | BIT(REG_11) : 0);
	} else if (d->convention->word == 4 && out->transfer == TRANSFER_CALL &&
		   out->target == d->source->address + out->length) {
		/* It only pushes its own address, for the next instruction to pop. */
		out->transfer = TRANSFER_NONE;
		push(d, REG_NONE);
	}
}

/* 32-bit code is padded with moves of a register to itself. */
static bool is_padding(const struct decoder *d)
{
	const struct effect *effect = d->out->effects;

	return d->source->id == X86_INS_NOP || d->source->id == X86_INS_INT3 ||
	       (d->out->effect_count == 1 && effect->kind == EFFECT_SET &&
		effect->reg == effect->base && !effect->offset);
}

/* The length of a signal trampoline at the cursor, or 0. */
static size_t trampoline_length(struct cursor code)
{
	static const char wide[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $15,%rax; syscall */
	static const char narrow[] = "\xb8\x0f\0\0\0\x0f\x05";	     /* the same, with %eax */
	size_t length = cursor_left(&code) && code.base[code.at] == 0x48 ? sizeof(wide) - 1
									 : sizeof(narrow) - 1;
	const void *bytes = cursor_bytes(&code, length);

	return bytes && !memcmp(bytes, length == sizeof(wide) - 1 ? wide : narrow, length) ? length
											   : 0;
}

/* NULL if Capstone does not know it. The result is good until the next call. */
static const cs_insn *disassemble(unsigned int word, struct cursor code, uint64_t address)
{
	static struct {
		csh handle;
		cs_insn *instruction;
	} modes[2];
	__auto_type mode = &modes[word == 8];
	size_t size = MIN(cursor_left(&code), X86_MAX_LENGTH);
	const uint8_t *bytes = cursor_bytes(&code, size);

	if (!mode->instruction) {
		if (cs_open(CS_ARCH_X86, word == 8 ? CS_MODE_64 : CS_MODE_32, &mode->handle))
			return NULL;
		cs_option(mode->handle, CS_OPT_DETAIL, CS_OPT_ON);
		mode->instruction = cs_malloc(mode->handle);
	}
	return bytes && mode->instruction &&
			       cs_disasm_iter(mode->handle, &bytes, &size, &address,
					      mode->instruction)
		       ? mode->instruction
		       : NULL;
}

void arch_decode(const struct convention *convention, struct cursor code, uint64_t address,
		 struct instruction *instruction)
{
	*instruction = (struct instruction){ .transfer = TRANSFER_SIGNAL_RETURN };
	if (convention->word == 8 && (instruction->length = trampoline_length(code)))
		return;

	const cs_insn *source = disassemble(convention->word, code, address);

	if (!source) {
		size_t length = x86_extension_length(code);

		instruction->transfer = length ? TRANSFER_NONE : TRANSFER_INVALID;
		instruction->length = length ?: 1;
		return;
	}

	cs_x86_op operands[2] = {};
	struct decoder d = { convention, source, operands, instruction };

	memcpy(operands, source->detail->x86.operands,
	       MIN(source->detail->x86.op_count, ARRAY_SIZE(operands)) * sizeof(*operands));
	instruction->length = source->size;
	instruction->transfer = transfer_of(&d);
	if (instruction->transfer != TRANSFER_NONE)
		decode_transfer(&d);
	else if (source->id != X86_INS_NOP && !decode_effects(&d))
		decode_clobbers(&d);
	instruction->is_padding = is_padding(&d);
	instruction->begins_frame = source->id == X86_INS_MOV &&
				    whole_reg(&d, operands) == REG_BP &&
				    whole_reg(&d, &operands[1]) == REG_SP;
}
