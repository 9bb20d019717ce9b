/* What the files that implement flow.h share. Nothing else includes it. */
#pragma once

#include "elf/flow.h"

#define MAX_PROBED 4096	    /* instructions, from one start */
#define MAX_STEPS (1 << 23) /* in all. Real code takes under a quarter of this for each chunk */

/* What a function says of the orphans that lie right after its code. */
struct body {
	const struct frame_shape *shape; /* at most of its calls and indirect jumps */
	bool dispatches;		 /* it has a frame at a jump whose targets are not known */
};

struct offer {
	struct node *from, *to;
};

struct path {
	struct node *node;
	struct frame_state state;
};

typedef VEC(struct path) path_vec;

struct flow {
	struct code_graph graph;
	const struct convention *convention;
	const struct frame_shape *at_entry, *none;
	uint64_t start, end; /* that rows are wanted for */
	size_t most_reached;
	uint32_t steps, visits;
	path_vec paths, after_calls; /* of a trial or a probe */

	/* The function that is being analysed: */
	node_vec reached, queue;
	VEC(struct frame_state) states; /* of those reached; a node has its index plus one */
	VEC(struct offer) offers;
	bool must_restart;
};

static inline const struct frame_shape *flow_keep_shape(struct flow *flow,
							const struct frame_shape *shape)
{
	return intern_bytes(&flow->graph.memory, shape, sizeof(*shape));
}

static inline struct frame_state *flow_state_of(struct flow *flow, const struct node *node)
{
	return &flow->states.items[node->state - 1];
}

static inline bool flow_is_in_range(const struct flow *flow, uint64_t address)
{
	return address >= flow->start && address < flow->end;
}

static inline bool flow_run(struct flow *flow, const struct node *node, struct frame_state *state)
{
	frame_state_apply(state, &flow->graph.symbols, &node->instruction, node->id);
	if (node->starts_thread)
		state->phase = PHASE_CLONING;
	return ++flow->steps < MAX_STEPS;
}

/* ---- flow_lookahead.c ---- */

struct evidence {
	bool confirms, contradicts; /* the frame fits a return or a join, or cannot */
	bool calls, misaligns;	    /* a call fits the ABI's alignment, or does not */
	bool begins_frame;
};

/* A trial: runs from `start` up to the next calls, to see whether `state` can be the one there. */
struct evidence flow_try_state(struct flow *flow, struct node *start,
			       const struct frame_state *state);

/* Gives the shape at `start`, from the way out that crosses the fewest calls; or RULE_NONE. */
struct frame_shape flow_probe(struct flow *flow, struct node *start);

/* ---- flow_function.c ---- */

/* Settles all that can run after `start`. It stays in flow->reached. */
void flow_analyse(struct flow *flow, struct node *start, const struct frame_state *state);
void flow_analyse_entry(struct flow *flow, struct node *entry);

/* ---- flow_orphans.c ---- */

/* Settles what it can of the range, once all that is called has been. */
void flow_adopt_orphans(struct flow *flow);

/* False if the probe finds no shape, or with `only_as_entry`, not that of a function's entry. */
bool flow_analyse_by_probe(struct flow *flow, struct node *orphan, bool only_as_entry);

/* The settled instruction that starts inside this one, if any: then this one is no instruction. */
struct node *flow_overlapping(struct flow *flow, const struct node *node);
