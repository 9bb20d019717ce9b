/* What the shared structs hold on x86-64. */
#pragma once

#include <linux/types.h>

/* DWARF's numbers. */
enum reg {
	REG_AX,
	REG_DX,
	REG_CX,
	REG_BX,
	REG_SI,
	REG_DI,
	REG_BP,
	REG_SP,
	REG_8,
	REG_9,
	REG_10,
	REG_11,
	REG_12,
	REG_13,
	REG_14,
	REG_15,
	REGS,
	REG_RETURN = REGS,
	REG_FP = REG_BP,
	REG_POSITION = REG_15, /* where an interpreter may keep its position, and not in memory */
	/* A 32-bit callee preserves these two, so they stand where preserved ones do. */
	REG_SI_32 = REG_12,
	REG_DI_32 = REG_13,
};

/* The callee-saved registers: bx, bp and r12 to r15. */
#define SAVED_REGS 6
#define SAVED_SAME 0
#define SAVED_LOST (-128)

static inline __attribute__((always_inline)) enum reg saved_reg(unsigned int i)
{
	return i == 0 ? REG_BX : i == 1 ? REG_BP : (enum reg)(REG_12 + i - 2);
}

/* The return address is at CFA - one word, unless the rule says that it is in a register. */
struct saved_regs {
	__s8 words[SAVED_REGS]; /* from the CFA, or SAVED_* */
	__u8 from_bp;		/* bit i: words[i] counts from bp instead, and may be 0 */
	__u8 unused;
};

#define SAVED_FP 1 /* bp's index there */

/* How far lld and mold move each segment from its offset in the file. */
#define SEGMENT_STEP 4096
