/*
 * The numbers are varints, column by column, since like packs best with like. For the nodes,
 * callers first: how many levels each is above the last one's callees; its frame; its number of
 * entries. For the entries, by node: the first step, from the entry before; how many steps; the
 * count.
 */
#include "view/report_graph.h"

#include "base/gzip.h"
#include "profile/timeline.h"
#include "profile/wire.h"
#include "view/name_parts.h"
#include "view/tree.h"

/* The script passes over all of these at each move of the pointer. */
#define MAX_NODES 2000000
#define MAX_ENTRIES 3000000
/* With this many, the ends of rare stacks still fit beside them. */
#define MAX_COMMON_NODES (MAX_NODES / 8)
#define MAX_STEPS (1UL << 30)
#define GROUP_AND_PROCESS 2UL

/* In milliseconds. Each is a multiple of the one before. */
static const uint64_t steps[] = { 20, 100, 1000, 10000, 60000, 600000, 86400000, 864000000000 };

/* A count that is spread evenly over some steps. */
struct entry {
	uint32_t node, first, length;
	uint64_t count;
};

struct packer {
	const struct report_graph_options *options;
	const sample_vec *samples;
	struct folded whole;
	u32_vec stack_of;  /* by sample */
	uint32_t *node_of; /* by stack of `whole` */
	struct tree tree;
	uint64_t least; /* a frame with less is rare */
	size_t step;	/* in `steps` */
	VEC(struct entry) entries;
	struct buffer nodes, times;
};

static void packer_deinit(struct packer *packer)
{
	folded_deinit(&packer->whole);
	vec_free(&packer->stack_of);
	free(packer->node_of);
	tree_deinit(&packer->tree);
	vec_free(&packer->entries);
	vec_free(&packer->nodes);
	vec_free(&packer->times);
}

/* ---- The tree ---- */

/* Its first `kept` frames, the mark, and what of its leaf and its reason lies beyond. */
static void shorten(const struct folded *folded, const struct folded_stack *stack, size_t kept,
		    uint32_t mark, u32_vec *frames)
{
	size_t end = folded_own_depth(folded, stack), leaf = end;
	uint32_t leaf_frame = folded_leaf(folded, stack)->number;

	while (stack->frames[--leaf] != leaf_frame)
		;
	frames->count = 0;
	vec_append(frames, stack->frames, kept);
	for (size_t i = kept; i < stack->depth; i++)
		if (i == leaf || i + 1 == end)
			vec_push(frames, stack->frames[i]);
		else if (vec_last(frames) != mark)
			vec_push(frames, mark);
}

static void build_without_rare_frames(struct packer *packer)
{
	struct folded *whole = &packer->whole;
	uint32_t mark = folded_get_or_add_frame(whole, MARK_RARE, ROLE_MARK, NULL)->number;
	scoped_free uint32_t *last_nodes = mem_resize(NULL, whole->stacks.count, sizeof(uint32_t));
	scoped_folded shortened = {};
	scoped_vec u32_vec frames = {};

	while (!tree_build(&packer->tree, whole,
			   (struct tree_options){ .least = packer->least,
						  .most_nodes = MAX_COMMON_NODES,
						  .last_nodes = last_nodes }))
		packer->least *= 2;
	vec_append(&shortened.frames, whole->frames.items, whole->frames.count);
	for (size_t i = 0; i < whole->stacks.count; i++) {
		struct folded_stack stack = whole->stacks.items[i];
		size_t kept = MAX(packer->tree.nodes.items[last_nodes[i]].depth, GROUP_AND_PROCESS);

		shorten(whole, &stack, MIN(kept, stack.depth), mark, &frames);
		stack.frames = frames.items;
		stack.depth = frames.count;
		packer->node_of[i] = folded_add_stack(&shortened, stack);
	}
	tree_build(&packer->tree, &shortened, (struct tree_options){ .last_nodes = last_nodes });
	for (size_t i = 0; i < whole->stacks.count; i++)
		packer->node_of[i] = last_nodes[packer->node_of[i]];
}

/* Returns false if all frames are rare already. */
static bool call_more_frames_rare(struct packer *packer)
{
	uint64_t total = tree_total(&packer->tree);

	if (packer->least > total)
		return false;
	packer->least = MAX(4 * packer->least, MAX(total / MAX_COMMON_NODES, 2UL));
	build_without_rare_frames(packer);
	return true;
}

/* ---- The times ---- */

/* What lies outside the profile's time counts toward its first or last step. */
static uint32_t step_at(const struct packer *packer, uint64_t time)
{
	const struct report_graph_options *options = packer->options;
	uint64_t last = MAX(options->extent.end, options->extent.start + 1) - 1;

	return (MIN(MAX(time, options->extent.start), last) - options->origin) /
	       steps[packer->step];
}

/* The part of a span before a step, rounded as profile_cut() rounds it. */
static uint64_t count_before(const struct packer *packer, const struct span *span, uint32_t step)
{
	uint64_t time = packer->options->origin + step * steps[packer->step];

	return share_of_amount(span->count, time - span->start, span->length);
}

static void add_entry(struct packer *packer, struct entry entry)
{
	if (entry.count)
		vec_push(&packer->entries, entry);
}

/* Its first and last step are only partly its own, so each is an entry apart. */
static void add_span(struct packer *packer, uint32_t node, const struct span *span)
{
	uint32_t first = step_at(packer, span->start), last = step_at(packer, span_end(span) - 1);

	if (first == last) {
		add_entry(packer, (struct entry){ node, first, 1, span->count });
		return;
	}

	uint64_t head = count_before(packer, span, first + 1);
	uint64_t middle = count_before(packer, span, last) - head;

	add_entry(packer, (struct entry){ node, first, 1, head });
	add_entry(packer, (struct entry){ node, first + 1, last - first - 1, middle });
	add_entry(packer, (struct entry){ node, last, 1, span->count - head - middle });
}

static int by_node_and_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->node, b->node) ?: COMPARE(a->first, b->first) ?: COMPARE(a->length, b->length);
}

static void list_entries(struct packer *packer)
{
	size_t kept = 0;

	packer->entries.count = 0;
	for (size_t i = 0; i < packer->samples->count; i++) {
		const struct profile_sample *sample = packer->samples->items[i];
		uint32_t node = packer->node_of[packer->stack_of.items[i]];

		if (!packer->options->origin || !sample->spans.count)
			add_entry(packer, (struct entry){ node, 0, 1, sample->count });
		else
			vec_for_each(span, &sample->spans)
				add_span(packer, node, span);
	}
	vec_sort(&packer->entries, by_node_and_time);
	vec_for_each(entry, &packer->entries)
		if (kept && !by_node_and_time(&packer->entries.items[kept - 1], entry))
			packer->entries.items[kept - 1].count += entry->count;
		else
			packer->entries.items[kept++] = *entry;
	packer->entries.count = kept;
}

/* ---- Bytes ---- */

static void encode_nodes(struct packer *packer)
{
	const struct entry *entries = packer->entries.items;
	size_t below_last = 0, next = 0;

	buffer_clear(&packer->nodes);
	vec_for_each(node, &packer->tree.nodes) {
		wire_add_varint(&packer->nodes, below_last - node->depth);
		below_last = node->depth + 1;
	}
	vec_for_each(node, &packer->tree.nodes)
		wire_add_varint(&packer->nodes, node->depth ? node->frame->number + 1 : 0);
	for (size_t node = 0, count; node < packer->tree.nodes.count; node++) {
		for (count = 0; next < packer->entries.count && entries[next].node == node; next++)
			count++;
		wire_add_varint(&packer->nodes, count);
	}
}

static void encode_times(struct packer *packer)
{
	buffer_clear(&packer->times);
	vec_for_each(entry, &packer->entries) {
		bool follows = entry > packer->entries.items && entry[-1].node == entry->node;

		wire_add_varint(&packer->times, entry->first - (follows ? entry[-1].first : 0));
	}
	vec_for_each(entry, &packer->entries)
		wire_add_varint(&packer->times, entry->length);
	vec_for_each(entry, &packer->entries)
		wire_add_varint(&packer->times, entry->count);
}

static size_t packed_size(const struct buffer *bytes)
{
	scoped_buffer packed = {};

	gzip_compress(bytes->items, bytes->count, &packed);
	return packed.count;
}

static bool lengthen_steps(struct packer *packer)
{
	const struct range extent = packer->options->extent;

	if (packer->step + 1 == ARRAY_SIZE(steps) ||
	    steps[packer->step] >= extent.end - extent.start)
		return false;
	packer->step++;
	return true;
}

/* Encodes what it has. If that does not fit, it gives up some detail and returns false. */
static bool try_to_fit(struct packer *packer)
{
	list_entries(packer);
	if (packer->entries.count > MAX_ENTRIES && lengthen_steps(packer))
		return false;
	if (packer->tree.nodes.count > MAX_NODES && call_more_frames_rare(packer))
		return false;
	encode_nodes(packer);
	encode_times(packer);
	if (packer->nodes.count + packer->times.count <= packer->options->room)
		return true;

	size_t nodes = packed_size(&packer->nodes), times = packed_size(&packer->times);

	return nodes + times <= packer->options->room ||
	       !((times > 2 * nodes && lengthen_steps(packer)) || call_more_frames_rare(packer) ||
		 lengthen_steps(packer));
}

/* A line for each, after the root's: its role, and the fields of its name if the tree has it. */
static struct json_object *json_frames(const struct packer *packer)
{
	scoped_free bool *is_used = mem_zalloc(packer->whole.frames.count + 1);
	scoped_buffer text = {};

	vec_for_each(node, &packer->tree.nodes)
		is_used[node->frame->number] |= node->depth > 0;
	buffer_printf(&text, "%d\t\t\t\t\tall", ROLE_GROUP);
	vec_for_each(frame, &packer->whole.frames) {
		buffer_printf(&text, "\n%u\t", (*frame)->role);
		name_parts_add_fields(&text, is_used[(*frame)->number]
						     ? *frame
						     : &(struct folded_frame){ .name = "" });
	}
	return json_object_new_string(text.items);
}

struct json_object *report_graph_pack(const sample_vec *samples,
				      const struct report_graph_options *options,
				      struct buffer *numbers)
{
	scoped(packer_deinit) struct packer packer = { .options = options, .samples = samples };
	struct folder *folder = folder_create(&packer.whole, options->style);
	struct json_object *graph = json_object_new_object();

	vec_for_each(sample, samples)
		vec_push(&packer.stack_of,
			 folded_add_stack(&packer.whole, folder_fold(folder, *sample)));
	folder_destroy(folder);
	packer.node_of = mem_resize(NULL, packer.whole.stacks.count + 1, sizeof(*packer.node_of));
	if (!tree_build(
		    &packer.tree, &packer.whole,
		    (struct tree_options){ .most_nodes = MAX_NODES, .last_nodes = packer.node_of }))
		call_more_frames_rare(&packer);
	while ((options->extent.end - options->origin) / steps[packer.step] > MAX_STEPS &&
	       lengthen_steps(&packer))
		;
	while (!try_to_fit(&packer))
		;
	buffer_add(numbers, packer.nodes.items, packer.nodes.count);
	buffer_add(numbers, packer.times.items, packer.times.count);
	json_object_object_add(graph, "frames", json_frames(&packer));
	json_object_object_add(graph, "nodes", json_object_new_uint64(packer.tree.nodes.count));
	json_object_object_add(graph, "entries", json_object_new_uint64(packer.entries.count));
	json_object_object_add(graph, "step",
			       json_object_new_uint64(options->origin ? steps[packer.step] : 0));
	return graph;
}
