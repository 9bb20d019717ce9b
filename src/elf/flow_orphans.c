/* Finds a state to start from, for code that no known function leads to. */
#include "elf/flow_private.h"

#define FUNCTION_ALIGNMENT 16

/* Some linkers give a library an entry point too, which is just its first function. */
static void analyse_program_entry(struct flow *flow)
{
	uint64_t address = flow->graph.source->entry;
	struct node *entry =
		flow_is_in_range(flow, address) ? code_graph_at(&flow->graph, address) : NULL;
	struct frame_state state;

	if (!entry || entry->shape || flow_probe(flow, entry).kind != RULE_NONE)
		return;
	frame_state_at_entry(&state, flow->convention);
	state.phase = PHASE_OUTERMOST;
	flow_analyse(flow, entry, &state);
}

/* A probe through data, or past a call that never returns, may leave it below the stack. */
static bool holds_return_address(const struct frame_shape *shape)
{
	const struct column *returns = &shape->saved[TRACKED_REGS - 1];

	return shape->kind != RULE_NONE &&
	       (shape->kind != RULE_CFA || shape->cfa_reg != REG_SP ||
		(int64_t)shape->cfa_offset + (returns->where == AT_CFA ? returns->value : 0) >= 0);
}

bool flow_analyse_by_probe(struct flow *flow, struct node *orphan, bool only_as_entry)
{
	struct frame_shape shape = flow_probe(flow, orphan);
	struct frame_state state;

	if (!holds_return_address(&shape) ||
	    (only_as_entry && memcmp(&shape, flow->at_entry, sizeof(shape)) != 0))
		return false;
	frame_state_from_shape(&state, flow->convention, &shape);
	if (flow_try_state(flow, orphan, &state).contradicts)
		return false;
	flow_analyse(flow, orphan, &state);
	return true;
}

/* An exception's handler begins by taking the exception from the register that it arrives in. */
static bool is_landing_pad(struct flow *flow, struct node *node)
{
	for (int i = 0; i < 3 && node; i++) {
		const struct instruction *instruction = &node->instruction;
		const struct effect *effect = instruction->effects;

		if (instruction->effect_count &&
		    (effect->kind == EFFECT_STORE ? effect->reg : effect->base) ==
			    flow->convention->call_result)
			return effect->kind == EFFECT_STORE ||
			       (effect->kind == EFFECT_SET && !effect->offset);
		if (instruction->transfer == TRANSFER_JUMP)
			node = code_graph_target(&flow->graph, node);
		else
			node = instruction->transfer == TRANSFER_NONE
				       ? code_graph_next(&flow->graph, node)
				       : NULL;
	}
	return false;
}

/* For an orphan that never returns. `before` is the last instruction before it and its padding. */
static bool analyse_by_place(struct flow *flow, struct node *orphan, const struct node *before)
{
	bool is_padded = !before || before->next != orphan;
	const struct body *body = before ? before->body : NULL;
	struct frame_state state;
	struct evidence evidence;

	frame_state_at_entry(&state, flow->convention);
	evidence = flow_try_state(flow, orphan, &state);
	if (!evidence.contradicts &&
	    (evidence.begins_frame || (evidence.calls && !evidence.misaligns) ||
	     (!evidence.misaligns && is_padded && !(body && body->dispatches)))) {
		flow_analyse(flow, orphan, &state);
		return true;
	}
	if (!body || (!body->dispatches && (is_padded || !is_landing_pad(flow, orphan))))
		return false;
	frame_state_from_shape(&state, flow->convention, body->shape);
	evidence = flow_try_state(flow, orphan, &state);
	if (evidence.contradicts || evidence.misaligns)
		return false;
	flow_analyse(flow, orphan, &state);
	vec_for_each(node, &flow->reached)
		(*node)->body = body;
	return true;
}

struct node *flow_overlapping(struct flow *flow, const struct node *node)
{
	for (unsigned int i = 1; i < node->instruction.length; i++) {
		struct node *inside = map_get(&flow->graph.by_address, node->address + i);

		if (inside && inside->shape)
			return inside;
	}
	return NULL;
}

enum pass {
	PASS_LIKELY_ENTRIES, /* first, lest they be taken for parts of other code */
	PASS_PROBES,
	PASS_PLACES,
};

static bool adopt(struct flow *flow, struct node *orphan, const struct node *before, enum pass pass)
{
	if (pass == PASS_PLACES)
		return analyse_by_place(flow, orphan, before);
	if (pass == PASS_PROBES)
		return flow_analyse_by_probe(flow, orphan, false);
	return (orphan->address % FUNCTION_ALIGNMENT == 0 || !before || before->next != orphan ||
		before->shape) &&
	       flow_analyse_by_probe(flow, orphan, true);
}

/* Tries each orphan that nothing falls into. */
static void adopt_orphans(struct flow *flow, enum pass pass)
{
	struct node *node = code_graph_at(&flow->graph, flow->start), *before = NULL, *inside;
	bool is_run_into = false;

	for (; node && node->address < flow->end;
	     node = inside ?: code_graph_next(&flow->graph, node)) {
		const struct instruction *instruction = &node->instruction;

		inside = node->shape ? NULL : flow_overlapping(flow, node);
		if (inside || (instruction->is_padding && !node->shape))
			continue;
		if (instruction->transfer == TRANSFER_SIGNAL_RETURN)
			node->shape =
				flow_keep_shape(flow, &(struct frame_shape){ .kind = RULE_SIGNAL });
		if (before && before->next != node && node->address % FUNCTION_ALIGNMENT == 0)
			is_run_into = false;
		if (!node->shape && !is_run_into && instruction->transfer != TRANSFER_INVALID)
			is_run_into = !adopt(flow, node, before, pass);
		is_run_into &= instruction_falls_through(instruction);
		before = node;
	}
}

void flow_adopt_orphans(struct flow *flow)
{
	analyse_program_entry(flow);
	for (enum pass pass = 0; pass <= PASS_PLACES; pass++)
		adopt_orphans(flow, pass);
}
