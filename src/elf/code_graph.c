#include "elf/code_graph.h"

#define MAX_TABLE_ENTRIES 4096
#define MAX_PADDING 64
/* How far a callee is searched for a way to return, before it is taken to have one. */
#define MAX_SEARCHED 256
#define MAX_SEARCH_DEPTH 6

void code_graph_init(struct code_graph *graph, struct code_source *source)
{
	*graph = (struct code_graph){ .source = source,
				      .symbols.convention = arch_convention(source->word) };
	vec_push(&graph->symbols.origins, (struct origin){});
}

void code_graph_deinit(struct code_graph *graph)
{
	vec_free(&graph->symbols.origins);
	vec_free(&graph->nodes);
	map_deinit(&graph->by_address);
	map_deinit(&graph->mentioned);
	interner_deinit(&graph->memory);
}

struct node *code_graph_at(struct code_graph *graph, uint64_t address)
{
	struct node *node = map_get(&graph->by_address, address);

	if (node || graph->nodes.count == MAX_NODES)
		return node;

	struct cursor code = graph->source->code(graph->source, address);

	if (!cursor_left(&code))
		return NULL;
	node = interner_alloc(&graph->memory, sizeof(*node));
	node->address = address;
	node->id = graph->symbols.origins.count;
	arch_decode(graph->symbols.convention, code, address, &node->instruction);
	vec_push(&graph->symbols.origins, (struct origin){});
	vec_push(&graph->nodes, node);
	map_set(&graph->by_address, address, node);
	return node;
}

struct node *code_graph_next(struct code_graph *graph, struct node *node)
{
	if (!node->next)
		node->next = code_graph_at(graph, node->address + node->instruction.length);
	return node->next;
}

struct node *code_graph_target(struct code_graph *graph, struct node *node)
{
	if (!node->target)
		node->target = code_graph_at(graph, node->instruction.target);
	return node->target;
}

void code_graph_sweep(struct code_graph *graph, uint64_t start, uint64_t end)
{
	for (struct node *node = code_graph_at(graph, start); node && node->address < end;
	     node = code_graph_next(graph, node)) {
		const struct instruction *instruction = &node->instruction;
		struct node *callee = instruction->transfer == TRANSFER_CALL
					      ? code_graph_target(graph, node)
					      : NULL;

		node->is_swept = true;
		if (callee)
			callee->is_entry = true;
		if (instruction->mentioned)
			map_set(&graph->mentioned, instruction->mentioned, node);
	}
}

/* ---- Calls that never return ---- */

/* For a transfer to code that cannot be searched. */
static enum returning leaves_for(struct code_graph *graph, uint64_t address)
{
	struct code_source *source = graph->source;

	return address && source->never_returns && source->never_returns(source, address)
		       ? RETURNS_NEVER
		       : RETURNS_PERHAPS;
}

/* Whether only padding lies between the call and another function. */
static bool ends_function(struct code_graph *graph, struct node *call)
{
	struct node *ahead = code_graph_next(graph, call);

	for (int i = 0; i < MAX_PADDING && ahead && ahead->instruction.is_padding; i++)
		ahead = code_graph_next(graph, ahead);
	return !ahead || ahead->is_entry;
}

/* A search of one function for a way out. */
struct search {
	node_vec paths;
	uint32_t id;
	int budget, depth;
	enum returning so_far; /* the least of the calls that it has gone past */
};

static enum returning call_returns(struct code_graph *graph, struct node *call, int depth);

/* Follows one path until it ends. A long one is taken to return. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static enum returning search_path(struct code_graph *graph, struct search *search,
				  struct node *node)
{
	while (node && node->search != search->id) {
		const struct instruction *instruction = &node->instruction;

		node->search = search->id;
		if (!--search->budget || instruction->transfer == TRANSFER_RETURN)
			return search->so_far;
		if (instruction->transfer == TRANSFER_JUMP_INDIRECT ||
		    instruction->transfer == TRANSFER_INVALID)
			return leaves_for(graph, instruction->target);
		if (instruction->transfer == TRANSFER_JUMP || instruction_is_branch(instruction)) {
			struct node *target = code_graph_target(graph, node);

			if (!target && leaves_for(graph, instruction->target) != RETURNS_NEVER)
				return RETURNS_PERHAPS;
			vec_push(&search->paths, target);
		}
		if (instruction_is_call(instruction)) {
			enum returning returns = call_returns(graph, node, search->depth + 1);

			if (returns == RETURNS_NEVER)
				break;
			search->so_far = MIN(search->so_far, returns);
		} else if (!instruction_falls_through(instruction)) {
			break;
		}
		if (!(node = code_graph_next(graph, node)))
			return RETURNS_PERHAPS;
	}
	return RETURNS_NEVER;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static enum returning function_returns(struct code_graph *graph, struct node *entry, int depth)
{
	if (entry->returns || depth == MAX_SEARCH_DEPTH)
		return entry->returns ?: RETURNS_PERHAPS;

	scoped_vec struct search search = {
		{}, ++graph->searches, MAX_SEARCHED, depth, RETURNS_CERTAINLY
	};
	enum returning returns = RETURNS_NEVER;

	entry->returns = RETURNS_PERHAPS; /* for its calls of itself */
	vec_push(&search.paths, entry);
	while (search.paths.count && returns == RETURNS_NEVER)
		returns = search_path(graph, &search, search.paths.items[--search.paths.count]);
	return entry->returns = returns;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static enum returning call_returns(struct code_graph *graph, struct node *call, int depth)
{
	uint64_t target = call->instruction.target;
	struct node *callee =
		call->instruction.transfer == TRANSFER_CALL ? code_graph_target(graph, call) : NULL;
	enum returning returns =
		callee ? function_returns(graph, callee, depth) : leaves_for(graph, target);

	/* Assembly runs a routine twice by calling it and then falling into it. */
	if (ends_function(graph, call) && (!callee || callee != call->next))
		return RETURNS_NEVER;
	/* A function such as error() returns or not by its arguments. */
	return call->next->instruction.is_padding ? MIN(returns, RETURNS_PERHAPS) : returns;
}

enum returning code_graph_call_returns(struct code_graph *graph, struct node *call)
{
	return call_returns(graph, call, 0);
}

bool code_graph_never_returns(struct code_graph *graph, struct node *entry)
{
	return function_returns(graph, entry, 0) == RETURNS_NEVER;
}

/* ---- Tables ---- */

/* A table has no end mark. It stops where another starts, or at an entry that is no instruction. */
void code_graph_read_table(struct code_graph *graph, const struct jump_table *table,
			   node_vec *targets)
{
	struct cursor entries = graph->source->data
					? graph->source->data(graph->source, table->address)
					: cursor_over(NULL, 0);

	for (uint64_t i = 0; i < MIN(table->count ?: UINT32_MAX, MAX_TABLE_ENTRIES); i++) {
		uint64_t entry = table->entry_size == 4 ? (uint64_t)(int32_t)cursor_u32(&entries)
							: cursor_u64(&entries);
		struct node *target = map_get(&graph->by_address, table->base + entry);

		if (entries.failed ||
		    (i && map_get(&graph->mentioned, table->address + i * table->entry_size)))
			return;
		bool is_sound = target && target->is_swept && !target->is_entry;

		if (!is_sound && !table->count)
			return;
		/* clang points the cases that cannot happen at the end of the function. */
		if (is_sound && !target->instruction.is_padding)
			vec_push(targets, target);
	}
}
