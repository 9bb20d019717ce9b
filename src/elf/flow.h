/* Unwind rules for code that has no unwind data, from its instructions. flow.c says how. */
#pragma once

#include "elf/code_graph.h"

struct flow;

/* The source must outlive it. */
struct flow *flow_create(struct code_source *source);
void flow_destroy(struct flow *flow);

static inline void cleanup_flow(struct flow **flow)
{
	flow_destroy(*flow);
}

#define scoped_flow scoped(cleanup_flow) struct flow *

/* Adds rows for all of a range. An instruction must start at `start`, or soon after it. */
void flow_add_rows(struct flow *flow, uint64_t start, uint64_t end, struct rows *rows);

struct instruction_rule {
	uint64_t address;
	struct rule rule;
};

typedef VEC(struct instruction_rule) instruction_rule_vec;

/*
 * For code that cannot be read from start to end. Appends the rules of up to `most` instructions
 * around the one at `address`, and first its own.
 */
void flow_add_rules_from(struct flow *flow, uint64_t address, size_t most,
			 instruction_rule_vec *rules);
