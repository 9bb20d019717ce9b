/* Finds the state at each instruction of one function, or of as much as one start leads to. */
#include "elf/flow_private.h"

#define MAX_CLONE_TESTS 3 /* instructions */

/* An offer that was accepted. */
struct edge {
	struct node *to;
	struct edge *next;
};

static void reach(struct flow *flow, struct node *node, const struct frame_state *state)
{
	struct frame_state renamed;

	if (!node || node->shape || (node->is_entry && flow->reached.count))
		return;
	if (node->joins_depths) {
		renamed = *state;
		frame_state_rename_sp(&renamed, node->id);
		state = &renamed;
	}
	if (!node->state) {
		if (flow->reached.count == flow->most_reached)
			return;
		vec_push(&flow->states, *state);
		vec_push(&flow->reached, node);
		node->state = flow->states.count;
	} else if (!frame_state_meet(flow_state_of(flow, node), state)) {
		return;
	} else if (!flow_state_of(flow, node)->regs[REG_SP].symbol && state->regs[REG_SP].symbol &&
		   !frame_state_has_record(state, flow->convention)) {
		/* What was stored further on is in terms of the first path's stack pointer. */
		node->joins_depths = flow->must_restart = true;
	}
	if (!node->is_queued)
		vec_push(&flow->queue, node);
	node->is_queued = true;
}

static void offer_edges(struct flow *flow, struct node *node, const struct frame_state *after)
{
	scoped_vec node_vec targets = {};
	struct jump_table table;

	if (instruction_is_call(&node->instruction) &&
	    code_graph_call_returns(&flow->graph, node) != RETURNS_NEVER)
		vec_push(&targets, node->next);
	else if (frame_state_jump_table(after, &flow->graph.symbols, &table))
		code_graph_read_table(&flow->graph, &table, &targets);
	vec_for_each(target, &targets)
		vec_push(&flow->offers, (struct offer){ node, *target });
	node->has_offered = true;
	node->dispatches = !instruction_is_call(&node->instruction) && !targets.count &&
			   !frame_state_is_bare(after);
}

/* After clone, a branch tells the two apart. Unlike a forked process, a thread never returns. */
static bool child_is_thread(struct flow *flow, struct node *node)
{
	for (int i = 0; i < MAX_CLONE_TESTS && (node = code_graph_next(&flow->graph, node)); i++) {
		enum transfer transfer = node->instruction.transfer;

		if (transfer != TRANSFER_BRANCH_IF_EQUAL && transfer != TRANSFER_BRANCH_IF_UNEQUAL)
			continue;
		node = transfer == TRANSFER_BRANCH_IF_EQUAL ? code_graph_target(&flow->graph, node)
							    : code_graph_next(&flow->graph, node);
		return flow_probe(flow, node).kind == RULE_NONE;
	}
	return false;
}

static void follow(struct flow *flow, struct node *node)
{
	const struct instruction *instruction = &node->instruction;
	struct frame_state state = *flow_state_of(flow, node);

	node->is_queued = false;
	if (instruction->transfer == TRANSFER_SYSTEM_CALL &&
	    frame_state_clones(&state, flow->convention))
		node->starts_thread = child_is_thread(flow, node);
	flow_run(flow, node, &state);
	if (state.phase == PHASE_EXITED)
		return;
	if ((instruction->transfer == TRANSFER_JUMP || instruction_is_branch(instruction)) &&
	    (flow_is_in_range(flow, instruction->target) || !frame_state_is_bare(&state))) {
		struct frame_state taken = state;

		frame_state_branch(&taken, instruction, true);
		reach(flow, code_graph_target(&flow->graph, node), &taken);
	}
	if (instruction_is_branch(instruction))
		frame_state_branch(&state, instruction, false);
	if (instruction_falls_through(instruction))
		reach(flow, code_graph_next(&flow->graph, node), &state);
	if (!node->has_offered &&
	    (instruction_is_call(instruction) || instruction->transfer == TRANSFER_JUMP_INDIRECT))
		offer_edges(flow, node, &state);
	for (struct edge *edge = node->edges; edge; edge = edge->next)
		reach(flow, edge->to, &state);
}

/* Whether the code starts by pushing a register that a callee must preserve. */
static bool starts_with_save(struct flow *flow, struct node *node)
{
	while (node && node->instruction.is_padding)
		node = code_graph_next(&flow->graph, node);

	const struct effect *effect = node ? node->instruction.effects : NULL;

	return node && node->instruction.effect_count > 1 && effect->kind == EFFECT_STORE &&
	       effect->offset < 0 && effect->reg != REG_NONE &&
	       flow->convention->preserved >> effect->reg & 1;
}

static void consider(struct flow *flow, struct offer offer)
{
	struct frame_state state = *flow_state_of(flow, offer.from);

	flow_run(flow, offer.from, &state);

	struct evidence evidence = flow_try_state(flow, offer.to, &state);
	/* Under a frame pointer, a trial would have met the next function's prologue. */
	bool is_suspect =
		(evidence.misaligns && !frame_state_has_record(&state, flow->convention)) ||
		(!evidence.calls && starts_with_save(flow, offer.to));
	bool is_backed = evidence.confirms ||
			 (instruction_is_call(&offer.from->instruction) &&
			  code_graph_call_returns(&flow->graph, offer.from) == RETURNS_CERTAINLY);

	if (evidence.contradicts || (is_suspect && !is_backed))
		return;

	struct edge *edge = interner_alloc(&flow->graph.memory, sizeof(*edge));

	*edge = (struct edge){ offer.to, offer.from->edges };
	offer.from->edges = edge;
	reach(flow, offer.to, &state);
}

/* A call's shape is the one that holds while the callee runs. */
static struct frame_shape shape_of(struct flow *flow, const struct node *node)
{
	struct frame_state state = *flow_state_of(flow, node);

	if (instruction_is_call(&node->instruction))
		flow_run(flow, node, &state);
	if (node->starts_thread)
		state.phase = PHASE_CLONING;
	return node->instruction.transfer == TRANSFER_INVALID
		       ? (struct frame_shape){}
		       : frame_state_shape(&state, flow->convention);
}

static const struct body *find_body(struct flow *flow)
{
	struct body *body = interner_alloc(&flow->graph.memory, sizeof(*body));
	size_t lead = 0;

	vec_for_each(node, &flow->reached) {
		const struct instruction *instruction = &(*node)->instruction;

		if ((*node)->shape == flow->at_entry || (*node)->shape->kind != RULE_CFA ||
		    (!instruction_is_call(instruction) &&
		     instruction->transfer != TRANSFER_JUMP_INDIRECT))
			continue;
		if (!lead)
			body->shape = (*node)->shape;
		lead += (*node)->shape == body->shape ? 1 : -1;
		body->dispatches |= (*node)->dispatches;
	}
	return body->shape ? body : NULL;
}

static void settle(struct flow *flow)
{
	const struct frame_shape *last = flow->none;

	vec_for_each(node, &flow->reached) {
		struct frame_shape shape = shape_of(flow, *node);

		if (flow->steps < MAX_STEPS && memcmp(&shape, last, sizeof(shape)) != 0)
			last = flow_keep_shape(flow, &shape);
		(*node)->shape = flow->steps < MAX_STEPS ? last : flow->none;
	}

	const struct body *body = find_body(flow);

	vec_for_each(node, &flow->reached) {
		(*node)->body = body;
		(*node)->state = 0;
	}
}

static void reach_all(struct flow *flow, struct node *start, const struct frame_state *state)
{
	vec_for_each(node, &flow->reached) {
		(*node)->state = 0;
		(*node)->edges = NULL;
		(*node)->is_queued = (*node)->has_offered = false;
	}
	flow->reached.count = flow->states.count = flow->queue.count = flow->offers.count = 0;
	flow->must_restart = false;
	reach(flow, start, state);
	for (size_t next = 0; flow->steps < MAX_STEPS && !flow->must_restart;) {
		if (flow->queue.count)
			follow(flow, flow->queue.items[--flow->queue.count]);
		else if (next < flow->offers.count)
			consider(flow, flow->offers.items[next++]);
		else
			break;
	}
}

void flow_analyse(struct flow *flow, struct node *start, const struct frame_state *state)
{
	do
		reach_all(flow, start, state);
	while (flow->must_restart);
	settle(flow);
}

void flow_analyse_entry(struct flow *flow, struct node *entry)
{
	struct frame_state state;

	frame_state_at_entry(&state, flow->convention);
	flow_analyse(flow, entry, &state);
}
