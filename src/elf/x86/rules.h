#pragma once

#include "bpf/abi/table.h"

/* A frame that has put `size` bytes below its return address. */
static inline struct rule rule_above_sp(int32_t size, unsigned int word)
{
	return (struct rule){ .kind = RULE_CFA,
			      .cfa_reg = REG_SP,
			      .cfa_offset = size + (int32_t)word };
}
