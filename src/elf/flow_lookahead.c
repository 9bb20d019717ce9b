/* Trials and probes, which walk ahead of the analysis and settle nothing. */
#include "elf/flow_private.h"

/* What a walk has come to. */
struct arrival {
	enum {
		AT_NOTHING, /* of interest */
		AT_SHAPE,   /* a return, a tail call, or code that is settled */
		AT_REACHED, /* code of the current function */
		AT_CALL,
		AT_PROLOGUE,
		AT_DISPATCH, /* an indirect jump */
		AT_INVALID,
	} kind;
	const struct frame_shape *shape;
	struct path path;
};

static void begin_walk(struct flow *flow, struct node *start, const struct frame_state *state)
{
	flow->visits++;
	flow->paths.count = flow->after_calls.count = 0;
	vec_push(&flow->paths, (struct path){ start, *state });
}

/* Stands for a function outside the code, which a jump leads to. */
static struct node other_function = { .instruction.transfer = TRANSFER_RETURN };

static struct node *target_of(struct flow *flow, struct node *node)
{
	struct code_source *source = flow->graph.source;
	uint64_t address = node->instruction.target;
	struct node *target = code_graph_target(&flow->graph, node);

	if (!target && source->starts_function && source->starts_function(source, address))
		return &other_function;
	return target;
}

/* Runs a path's instruction, and moves it to where control certainly goes. A branch is queued. */
static void advance(struct flow *flow, struct path *path)
{
	struct node *node = take_ptr(path->node);
	const struct instruction *instruction = &node->instruction;

	if (!flow_run(flow, node, &path->state) || path->state.phase == PHASE_EXITED)
		return;
	if (instruction_is_branch(instruction)) {
		vec_push(&flow->paths, (struct path){ target_of(flow, node), path->state });
		frame_state_branch(&vec_last(&flow->paths).state, instruction, true);
		frame_state_branch(&path->state, instruction, false);
	}
	if (instruction->transfer == TRANSFER_JUMP)
		path->node = target_of(flow, node);
	else if (instruction_falls_through(instruction))
		path->node = code_graph_next(&flow->graph, node);
}

/* Looks at the instruction that the path has come to. False if the path ends there unseen. */
static bool arrive(struct flow *flow, const struct node *start, struct arrival *at)
{
	struct node *node = at->path.node;
	const struct instruction *instruction = &node->instruction;
	bool is_tail_call = node->is_entry && node != start;

	if (node->visit == flow->visits && !node->shape && !node->state)
		return false;
	if (node != &other_function)
		node->visit = flow->visits;
	/* Compilers call such a function. A branch to it is one that cannot be taken. */
	if (is_tail_call && code_graph_never_returns(&flow->graph, node))
		return false;
	at->shape = is_tail_call || instruction->transfer == TRANSFER_RETURN ? flow->at_entry
									     : node->shape;
	at->kind = at->shape					     ? AT_SHAPE
		   : node->state				     ? AT_REACHED
		   : instruction_is_call(instruction)		     ? AT_CALL
		   : instruction->begins_frame			     ? AT_PROLOGUE
		   : instruction->transfer == TRANSFER_JUMP_INDIRECT ? AT_DISPATCH
		   : instruction->transfer == TRANSFER_INVALID	     ? AT_INVALID
								     : AT_NOTHING;
	return true;
}

/* Walks certain edges up to the next place of interest. Each instruction is visited once. */
static bool walk(struct flow *flow, const struct node *start, int *budget, struct arrival *at)
{
	while (flow->paths.count) {
		at->path = flow->paths.items[--flow->paths.count];
		for (; at->path.node && --*budget > 0 && arrive(flow, start, at);
		     advance(flow, &at->path)) {
			/* Only a prologue is both of interest and walked through. */
			if (at->kind == AT_PROLOGUE) {
				struct path after = at->path;

				advance(flow, &after);
				vec_push(&flow->paths, after);
			}
			if (at->kind != AT_NOTHING)
				return true;
		}
	}
	return false;
}

/* ---- Trials ---- */

static void weigh_shape(struct flow *flow, const struct frame_state *state,
			const struct frame_shape *there, struct evidence *evidence)
{
	struct frame_shape found = frame_state_shape_at_start(state, &flow->graph.symbols, there);
	const struct column *returns = &found.saved[TRACKED_REGS - 1];
	const struct column *expected = &flow->at_entry->saved[TRACKED_REGS - 1];

	if (found.kind != RULE_CFA || found.cfa_reg != REG_SP)
		return;
	if (found.cfa_offset == flow->at_entry->cfa_offset && returns->where == expected->where &&
	    returns->value == expected->value)
		evidence->confirms = true;
	else
		evidence->contradicts = true;
}

struct evidence flow_try_state(struct flow *flow, struct node *start,
			       const struct frame_state *state)
{
	struct evidence evidence = {};
	int budget = MAX_PROBED;
	struct arrival at;

	begin_walk(flow, start, state);
	while (!evidence.contradicts && walk(flow, start, &budget, &at)) {
		struct frame_state *here = &at.path.state;
		struct frame_shape there;

		if (at.kind == AT_SHAPE) {
			weigh_shape(flow, here, at.shape, &evidence);
		} else if (at.kind == AT_REACHED) {
			there = frame_state_shape(flow_state_of(flow, at.path.node),
						  flow->convention);
			weigh_shape(flow, here, &there, &evidence);
		} else if (at.kind == AT_CALL) {
			/* Where a call pushes nothing, it would lose an unsaved return address. */
			evidence.contradicts |= !flow->convention->pushed &&
						!frame_state_has_record(here, flow->convention);
			evidence.misaligns |= frame_state_is_misaligned(here);
			evidence.calls |= !frame_state_is_misaligned(here);
		} else if (at.kind == AT_PROLOGUE) {
			evidence.contradicts |= frame_state_has_record(here, flow->convention);
			evidence.begins_frame = true;
		} else {
			/* A case of a table saves nothing for the caller. */
			evidence.begins_frame |= at.kind == AT_DISPATCH &&
						 frame_state_is_bare(state) &&
						 frame_state_has_saved(here);
			evidence.contradicts |= at.kind == AT_INVALID;
		}
	}
	return evidence;
}

/* ---- Probes ---- */

static void queue_after_call(struct flow *flow, struct path *path)
{
	enum returning returns = code_graph_call_returns(&flow->graph, path->node);

	if (returns == RETURNS_NEVER || !flow_run(flow, path->node, &path->state))
		return;
	/* Alignment is only a test of whether a call came back, and assembly may ignore it. */
	if (returns == RETURNS_CERTAINLY)
		path->state.sp_at_call = (struct value){};
	vec_push(&flow->after_calls, (struct path){ path->node->next, path->state });
}

struct frame_shape flow_probe(struct flow *flow, struct node *start)
{
	struct frame_state state;
	int budget = MAX_PROBED;
	struct arrival at;

	frame_state_unknown(&state);
	begin_walk(flow, start, &state);
	for (size_t next = 0;; next++) {
		while (walk(flow, start, &budget, &at)) {
			struct frame_state *here = &at.path.state;

			if (at.kind == AT_SHAPE && frame_state_fits_last_call(here, at.shape)) {
				struct frame_shape shape = frame_state_shape_at_start(
					here, &flow->graph.symbols, at.shape);

				if (shape.kind != RULE_NONE)
					return shape;
			} else if (at.kind == AT_CALL && !frame_state_is_misaligned(here)) {
				queue_after_call(flow, &at.path);
			}
		}
		if (next == flow->after_calls.count || budget <= 0)
			return (struct frame_shape){};
		vec_push(&flow->paths, flow->after_calls.items[next]);
	}
}
