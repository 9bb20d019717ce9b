/*
 * The frame at each instruction is found by running the code on symbolic values (frame_state.h),
 * along every path, until nothing changes. Two things make that hard without symbols.
 *
 * Where to start. What something calls is a function's entry. Any other instruction that nothing
 * has reached is an orphan: a function that is called through a pointer or from far away, a
 * function's cold part, a case of a table that could not be read. A probe runs from an orphan until
 * it returns, or joins code that is settled, and the frame at its start follows from that. An
 * orphan that never returns is taken for an entry, or for a part of the function before it, only if
 * a trial speaks for that.
 *
 * Where to go on. What follows a call may be another function, if the call never returns, and a
 * table may be read past its end. So those edges are only offered. They are tried after all certain
 * ones, and dropped if the trial finds that the frame does not fit the code there.
 *
 * What is left has no rule, and stacks are truncated there.
 */
#include "elf/flow_private.h"

#define MAX_PROLOGUE_DISTANCE 4096
#define MAX_PROLOGUE_LENGTH 12 /* instructions */
#define ENTRY_ALIGNMENT 4UL    /* of generated functions, at least */

/* ---- A range of a file ---- */

static struct rule rule_of(const struct flow *flow, const struct node *node)
{
	struct rule rule = frame_shape_rule(node->shape ?: flow->none, flow->convention);

	if (rule.flags & RULE_INFERRED && instruction_is_call(&node->instruction))
		rule.flags |= RULE_AT_CALL;
	return rule;
}

void flow_add_rows(struct flow *flow, uint64_t start, uint64_t end, struct rows *rows)
{
	struct code_graph *graph = &flow->graph;
	struct node *node, *inside;

	flow->start = start;
	flow->end = end;
	code_graph_sweep(graph, start, end);
	for (node = code_graph_at(graph, start); node && node->address < end; node = node->next)
		if (node->is_entry && !node->shape)
			flow_analyse_entry(flow, node);
	flow_adopt_orphans(flow);

	for (node = code_graph_at(graph, start); node && node->address < end;
	     node = inside ?: code_graph_next(graph, node)) {
		struct rule rule = rule_of(flow, node);

		/* A handler returns to the first byte, so the one before is looked up. */
		rows_add(rows, node->address - (rule.kind == RULE_SIGNAL), rule);
		inside = node->shape ? NULL : flow_overlapping(flow, node);
	}
}

/* ---- One address of generated code ---- */

/* Whether the code starts with a prologue that sets up a frame pointer. */
static bool is_prologue(struct flow *flow, struct node *node)
{
	struct frame_state state;

	frame_state_at_entry(&state, flow->convention);
	for (int i = 0; i < MAX_PROLOGUE_LENGTH && node && node->instruction.effect_count; i++) {
		flow_run(flow, node, &state);
		if (frame_state_is_bare(&state) || !instruction_falls_through(&node->instruction))
			return false;
		if (frame_state_has_record(&state, flow->convention))
			return true;
		node = code_graph_next(&flow->graph, node);
	}
	return false;
}

/* For code that never returns: the nearest prologue before it may lead to it. */
static void analyse_from_prologue(struct flow *flow, const struct node *start)
{
	for (uint64_t back = 0; back < MAX_PROLOGUE_DISTANCE; back += ENTRY_ALIGNMENT) {
		struct node *node =
			code_graph_at(&flow->graph, (start->address & -ENTRY_ALIGNMENT) - back);

		if (node && is_prologue(flow, node)) {
			flow->most_reached = MAX_PROBED;
			flow_analyse_entry(flow, node);
			return;
		}
	}
}

void flow_add_rules_from(struct flow *flow, uint64_t address, size_t most,
			 instruction_rule_vec *rules)
{
	struct node *start = code_graph_at(&flow->graph, address);

	if (!start)
		return;
	flow->most_reached = most;

	bool is_found = flow_analyse_by_probe(flow, start, false);
	uint32_t visit = flow->visits;

	if (!is_found)
		analyse_from_prologue(flow, start);

	vec_for_each(entry, &flow->graph.nodes) {
		const struct node *node = *entry;

		if (rules->count == most)
			break;
		/* What a failed probe went through would fail too, and need not be asked about. */
		if (start->shape && node->shape)
			vec_push(rules,
				 (struct instruction_rule){ node->address, rule_of(flow, node) });
		else if (!start->shape && node->visit == visit)
			vec_push(rules, (struct instruction_rule){ node->address,
								   rule_of_kind(RULE_NONE) });
	}
}

/* ---- The whole ---- */

struct flow *flow_create(struct code_source *source)
{
	struct flow *flow = mem_new(struct flow);

	code_graph_init(&flow->graph, source);
	flow->convention = flow->graph.symbols.convention;
	flow->most_reached = SIZE_MAX;
	flow->end = UINT64_MAX;

	struct frame_shape at_entry = frame_shape_at_entry(flow->convention);

	flow->at_entry = flow_keep_shape(flow, &at_entry);
	flow->none = flow_keep_shape(flow, &(struct frame_shape){});
	return flow;
}

void flow_destroy(struct flow *flow)
{
	if (!flow)
		return;
	code_graph_deinit(&flow->graph);
	free(flow->paths.items);
	free(flow->after_calls.items);
	free(flow->reached.items);
	free(flow->queue.items);
	free(flow->states.items);
	free(flow->offers.items);
	free(flow);
}
