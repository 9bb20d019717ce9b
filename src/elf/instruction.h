/* An instruction, reduced to what moves the stack, saves registers or transfers control. */
#pragma once

#include "base/cursor.h"
#include "bpf/abi/regs.h"

#define REG_TEMPORARY REGS /* holds a value between two effects of one instruction */
#define REG_NONE 0xff

enum effect_kind {
	EFFECT_SET,	   /* reg = base + offset; a constant if there is no base */
	EFFECT_ADD,	   /* reg = base + other */
	EFFECT_SUB,	   /* reg = base - other */
	EFFECT_LOAD,	   /* reg = the word at base + offset */
	EFFECT_STORE,	   /* the word at base + offset = reg, which may be REG_NONE */
	EFFECT_ENTRY,	   /* reg = an entry of the table at base + offset, of `other` bytes each */
	EFFECT_LIMIT,	   /* something is compared with the constant `offset` */
	EFFECT_COMPARE_SP, /* the stack pointer is compared with reg */
};

struct effect {
	uint8_t kind, reg, base, other;
	int32_t offset;
};

enum transfer {
	TRANSFER_NONE,
	TRANSFER_BRANCH,	    /* to the target, or on to the next */
	TRANSFER_BRANCH_IF_EQUAL,   /* the same; or if zero */
	TRANSFER_BRANCH_IF_UNEQUAL, /* the same; or if not zero */
	TRANSFER_JUMP,
	TRANSFER_JUMP_INDIRECT, /* to REG_TEMPORARY */
	TRANSFER_CALL,
	TRANSFER_CALL_INDIRECT,
	TRANSFER_RETURN,
	TRANSFER_SYSTEM_CALL,
	TRANSFER_SIGNAL_RETURN, /* the whole trampoline that a signal handler returns to */
	TRANSFER_TRAP,
	TRANSFER_INVALID,
};

#define MAX_EFFECTS 3

struct instruction {
	uint64_t target;    /* of a direct transfer; the slot of an indirect one, or 0 */
	uint64_t mentioned; /* an address that it takes or indexes from, or 0 */
	uint32_t clobbers;  /* bit r: after the effects, register r holds something else */
	uint8_t length;	    /* never 0 */
	uint8_t transfer;
	uint8_t effect_count;
	bool is_padding;   /* assemblers fill the space between functions with it */
	bool begins_frame; /* only a prologue has it */
	struct effect effects[MAX_EFFECTS];
};

static inline void instruction_add_effect(struct instruction *instruction, struct effect effect)
{
	instruction->effects[instruction->effect_count++] = effect;
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_CALL ||
	       instruction->transfer == TRANSFER_CALL_INDIRECT;
}

static inline bool instruction_is_branch(const struct instruction *instruction)
{
	return instruction->transfer >= TRANSFER_BRANCH &&
	       instruction->transfer <= TRANSFER_BRANCH_IF_UNEQUAL;
}

/* Whether the next instruction can run after it, with no call between them. */
static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->transfer <= TRANSFER_BRANCH_IF_UNEQUAL ||
	       instruction->transfer == TRANSFER_SYSTEM_CALL;
}

/* The calling convention, as far as unwinding needs it. */
struct convention {
	uint8_t word;	     /* the size of a register */
	uint8_t pushed;	     /* how many bytes a call pushes */
	uint32_t preserved;  /* bit r: a callee leaves register r as it was */
	uint8_t call_number; /* the register that holds a system call's number */
	uint8_t call_result;
	uint8_t clone_stack; /* the register that holds the new stack, for clone */
	uint16_t clone_numbers[2], exit_numbers[2];
};

/* Each directory here has one machine's. `word` is 8, or 4 for a 32-bit program. */
const struct convention *arch_convention(unsigned int word);

/* Decodes the instruction at the cursor, which is at `address`. */
void arch_decode(const struct convention *convention, struct cursor code, uint64_t address,
		 struct instruction *instruction);
