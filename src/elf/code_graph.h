/* Code with no unwind data, as instructions that are decoded when they are first asked for. */
#pragma once

#include "base/intern.h"
#include "elf/frame_state.h"

/* Where the code comes from: a file, or a process's memory. All but `code` may be NULL. */
struct code_source {
	unsigned int word; /* 8, or 4 for a 32-bit program */
	uint64_t entry;	   /* where the program starts, or 0 */
	/* The bytes from an address on. Empty unless it is in code that is to be analysed. */
	struct cursor (*code)(struct code_source *source, uint64_t address);
	/* The same for constant data. */
	struct cursor (*data)(struct code_source *source, uint64_t address);
	/* For an address outside that code: whether a function starts there. */
	bool (*starts_function)(struct code_source *source, uint64_t address);
	/* For a stub, or the slot that it jumps through: whether it is known never to return. */
	bool (*never_returns)(struct code_source *source, uint64_t address);
};

enum returning {
	RETURNS_UNKNOWN,
	RETURNS_NEVER,
	RETURNS_PERHAPS,
	RETURNS_CERTAINLY,
};

struct node {
	uint64_t address;
	struct instruction instruction;
	struct node *next, *target; /* once they have been asked for */
	uint32_t id;
	bool is_entry;	 /* something calls it */
	bool is_swept;	 /* it was met in reading the code from start to end */
	uint8_t returns; /* an enum returning, for a function's entry */
	uint32_t search;

	/* The analysis's own: */
	const struct frame_shape *shape; /* once it is settled */
	const struct body *body;	 /* of its function */
	struct edge *edges;
	uint32_t state, visit;
	bool is_queued, has_offered;
	bool dispatches;    /* it jumps through a table that could not be read */
	bool starts_thread; /* it is the system call that does */
	bool joins_depths;  /* paths come to it with different stack pointers */
};

typedef VEC(struct node *) node_vec;

/* A bound on the time and memory that one analysis takes. Real code needs under half of it. */
#define MAX_NODES (1 << 19)

/* Set `source`, and zero the rest. */
struct code_graph {
	struct code_source *source;
	struct symbols symbols;
	struct interner memory;
	struct map by_address;
	struct map mentioned; /* addresses of data */
	node_vec nodes;
	uint32_t searches;
};

void code_graph_init(struct code_graph *graph, struct code_source *source);
void code_graph_deinit(struct code_graph *graph);

/* NULL if the address is outside the code. */
struct node *code_graph_at(struct code_graph *graph, uint64_t address);
struct node *code_graph_next(struct code_graph *graph, struct node *node);
struct node *code_graph_target(struct code_graph *graph, struct node *node);

/* Reads a range from start to end, to learn where functions and tables start. */
void code_graph_sweep(struct code_graph *graph, uint64_t start, uint64_t end);

/* Whether a call comes back, to call->next. */
enum returning code_graph_call_returns(struct code_graph *graph, struct node *call);

bool code_graph_never_returns(struct code_graph *graph, struct node *entry);

/* Appends the instructions that a table leads to. */
void code_graph_read_table(struct code_graph *graph, const struct jump_table *table,
			   node_vec *targets);
