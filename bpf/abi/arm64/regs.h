/* What the shared structs hold on arm64. */
#pragma once

#include <linux/types.h>

/* DWARF's numbers. */
enum reg {
	REG_G = 28, /* Go's goroutine */
	REG_FP,
	REG_RETURN,
	REG_SP,
	REGS,
	REG_POSITION = 28, /* where an interpreter may keep its position, and not in memory */
};

/* Of the callee-saved registers, rules restore only fp. */
#define SAVED_REGS 1
#define SAVED_FP 0

static inline __attribute__((always_inline)) enum reg saved_reg(unsigned int i)
{
	return REG_FP;
}

/* In bytes from the CFA; 0 if it was not saved. gcc puts both at the far end of any frame. */
struct saved_regs {
	__s32 return_at, fp_at;
};

#define RULE_KEEPS_G (1 << 7) /* in a rule's flags: it is Go's, which leaves REG_G alone */

/* How far lld and mold move each segment from its offset in the file. */
#define SEGMENT_STEP 65536
