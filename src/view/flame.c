/*
 * Each frame is a nested <svg> placed in percent, so the graph fills any window and clips its
 * labels with no script. The root is at the top: a page opens there, however deep one stack goes.
 */
#include "view/flame.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/quality.h"

#define HEADER_HEIGHT 104
#define ROW_HEIGHT 17
#define SHADES 4
#define LABEL_LENGTH 160 /* no window shows more; the tooltip has all */

/* What keeps a browser quick. The narrowest frames are merged into their callers to fit. */
#define MAX_FRAMES 9000
#define MAX_FRAME_BYTES (1800 * KIB)
#define MARKUP_PER_FRAME 215

#define EMBED(symbol, path)                                                                        \
	extern const char symbol[];                                                                \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(flame_script, "src/view/flame.js");
EMBED(flame_style, "src/view/flame.css");

struct node {
	const struct folded_frame *frame;
	uint64_t start, total, self;
	uint64_t sides[SIDES]; /* in a difference */
	size_t depth;
};

typedef VEC(struct node) node_vec;

static const struct folded_frame root_frame = { "all", ROLE_GROUP };

struct graph {
	node_vec nodes;		 /* callers first */
	VEC(size_t) path;	 /* the nodes of the last stack */
	const struct diff *diff; /* NULL for one profile */
	const char *subject;
	struct buffer facts;
};

static void graph_deinit(struct graph *graph)
{
	vec_free(&graph->nodes);
	vec_free(&graph->path);
	vec_free(&graph->facts);
}

static struct graph graph_create(const struct diff *diff, const char *subject)
{
	struct graph graph = { .diff = diff, .subject = subject };

	vec_push(&graph.nodes, (struct node){ .frame = &root_frame });
	vec_push(&graph.path, 0);
	return graph;
}

/* Stacks come sorted, so those that share a prefix are neighbours. */
static void add_stack(struct graph *graph, struct folded_stack stack, const uint64_t sides[SIDES])
{
	uint64_t position = graph->nodes.items[0].total;
	size_t shared = 1;

	while (shared < graph->path.count && shared <= stack.depth &&
	       graph->nodes.items[graph->path.items[shared]].frame == stack.frames[shared - 1])
		shared++;
	graph->path.count = shared;
	for (size_t depth = shared; depth <= stack.depth; depth++) {
		vec_push(&graph->path, graph->nodes.count);
		vec_push(&graph->nodes, (struct node){ .frame = stack.frames[depth - 1],
						       .start = position,
						       .depth = depth });
	}
	vec_for_each(index, &graph->path) {
		struct node *node = &graph->nodes.items[*index];

		node->total += stack.count;
		node->sides[BEFORE] += sides[BEFORE];
		node->sides[AFTER] += sides[AFTER];
	}
	graph->nodes.items[vec_last(&graph->path)].self += stack.count;
}

static size_t escaped_length(const char *text)
{
	size_t length = 0;

	for (; *text; text++)
		length += strchr("<>&", *text) ? 5 : 1;
	return length;
}

/* A caller is never narrower than its callee and always shallower, so it is never dropped first. */
static int by_importance(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->start, b->start);
}

static int by_position(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->depth, b->depth);
}

/* Returns the widest frame that was dropped. */
static uint64_t drop_narrow_nodes(node_vec *nodes)
{
	size_t kept = 0, bytes = 0;

	vec_sort(nodes, by_importance);
	for (; kept < MIN(nodes->count, MAX_FRAMES); kept++) {
		size_t length = escaped_length(nodes->items[kept].frame->name);

		bytes += MARKUP_PER_FRAME + length + MIN(length, 5UL * LABEL_LENGTH);
		if (bytes > MAX_FRAME_BYTES)
			break;
	}

	uint64_t widest = kept < nodes->count ? nodes->items[kept].total : 0;

	nodes->count = kept;
	vec_sort(nodes, by_position);
	return widest;
}

/* `text` is printable. It is cut after `limit` bytes, between characters. */
static void write_text(const char *text, size_t limit, FILE *out)
{
	for (size_t i = 0; text[i] && (i < limit || (text[i] & 0xc0) == 0x80); i++) {
		if (text[i] == '<')
			fputs("&lt;", out);
		else if (text[i] == '>')
			fputs("&gt;", out);
		else if (text[i] == '&')
			fputs("&amp;", out);
		else
			putc(text[i], out);
	}
}

struct key {
	const char *class, *legend;
};

static const struct key role_keys[] = {
	[ROLE_GROUP] = { "g", "container" },  [ROLE_TASK] = { "p", "process" },
	[ROLE_MARK] = { "x", "cut or lost" }, [ROLE_NATIVE] = { "n", "native" },
	[ROLE_INLINED] = { "i", "inlined" },  [ROLE_KERNEL] = { "k", "kernel" },
	[ROLE_JIT] = { "j", "JIT" },	      {},
};

enum {
	GREW,
	SHRANK,
	NOISE
};

static const struct key change_keys[] = {
	[GREW] = { "x", "grew" },
	[SHRANK] = { "k", "shrank" },
	[NOISE] = { "p", "within sampling noise" },
	{},
};

/* In a difference, the more a frame changed, the stronger its shade. */
static void write_class(const struct diff *diff, const struct node *node, FILE *out)
{
	if (!diff) {
		fprintf(out, "%s s%u", role_keys[node->frame->role].class,
			(unsigned int)(hash_string(node->frame->name) % SHADES));
		return;
	}

	double before = diff_percent(diff, node->sides, BEFORE),
	       after = diff_percent(diff, node->sides, AFTER);

	if (diff_is_noise(diff, node->sides))
		fputs(change_keys[NOISE].class, out);
	else
		fprintf(out, "%s s%u", change_keys[after > before ? GREW : SHRANK].class,
			(unsigned int)(SHADES * MIN(before, after) / MAX(before, after)));
}

static void write_node(const struct graph *graph, const struct node *node, FILE *out)
{
	const struct diff *diff = graph->diff;
	double scale = 100.0 / (double)graph->nodes.items[0].total;

	fputs("<svg class=\"", out);
	write_class(diff, node, out);
	fprintf(out,
		"\" x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\" data-n=\"%" PRIu64
		" %" PRIu64 " %" PRIu64 "\"><title>",
		(double)node->start * scale, HEADER_HEIGHT + node->depth * ROW_HEIGHT,
		(double)node->total * scale, ROW_HEIGHT - 1, node->start, node->total, node->self);
	write_text(node->frame->name, SIZE_MAX, out);
	if (diff)
		fprintf(out, " (from %.2f%% to %.2f%%)", diff_percent(diff, node->sides, BEFORE),
			diff_percent(diff, node->sides, AFTER));
	else
		fprintf(out, " (%" PRIu64 " samples, %.2f%%)", node->total,
			(double)node->total * scale);
	fputs("</title><rect width=\"100%\" height=\"16\"/><text x=\"3\" y=\"12\">", out);
	write_text(node->frame->name, LABEL_LENGTH, out);
	fputs("</text></svg>\n", out);
}

static void write_legend(const struct key *keys, FILE *out)
{
	for (size_t x = 10; keys->class; x += 30 + 6 * strlen(keys->legend), keys++)
		fprintf(out,
			"<circle class=\"%s\" cx=\"%zu\" cy=\"64\" r=\"5\"/><text class=\"note\" x=\"%zu\" y=\"68\">%s</text>\n",
			keys->class, x + 5, x + 14, keys->legend);
}

static void write_header(const struct graph *graph, FILE *out)
{
	scoped_buffer title = {};

	text_add_printable(&title, graph->subject);
	fputs("<text id=\"heading\" x=\"10\" y=\"24\">", out);
	write_text(title.items, SIZE_MAX, out);
	fprintf(out, "</text>\n<text class=\"note\" x=\"10\" y=\"46\">%s</text>\n",
		graph->facts.items);
	write_legend(graph->diff ? change_keys : role_keys, out);
	fprintf(out, "<text id=\"details\" x=\"10\" y=\"93\">%s</text>\n",
		graph->nodes.items[0].total ? "" : "No samples.");
}

static void write_graph(struct graph *graph, FILE *out)
{
	size_t built = graph->nodes.count, deepest = 0;
	uint64_t widest = drop_narrow_nodes(&graph->nodes);

	if (widest)
		buffer_printf(&graph->facts,
			      " · %zu frames of at most %" PRIu64
			      " samples are merged into their callers",
			      built - graph->nodes.count, widest);
	vec_for_each(node, &graph->nodes)
		deepest = MAX(deepest, node->depth);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style><![CDATA[\n%s]]></style>\n",
		HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT, flame_style);
	write_header(graph, out);
	fprintf(out, "<g id=\"frames\"%s>\n", graph->diff ? " class=\"difference\"" : "");
	vec_for_each(node, &graph->nodes)
		if (node->total)
			write_node(graph, node, out);
	fprintf(out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

static void describe_profile(const struct profile *profile, struct buffer *facts)
{
	scoped_quality quality = {};
	char when[CLOCK_TEXT_SIZE];

	quality_add(&quality, profile);
	if (profile->start_time)
		buffer_printf(facts, "%s · ", clock_format(profile->start_time, when));
	if (profile->period)
		buffer_printf(facts, "%.1f s at %.0f Hz · ", clock_seconds(profile->duration),
			      1 / clock_seconds(profile->period));
	buffer_printf(facts, "%" PRIu64 " samples · %" PRIu64 " lost · %.1f%% truncated",
		      quality.samples, quality.lost,
		      100 - quality_percent(quality.whole, quality.samples));
}

void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out)
{
	scoped(graph_deinit) struct graph graph = graph_create(NULL, subject);
	scoped_folded folded = {};

	folded_init(&folded, profile, style);
	vec_for_each(stack, &folded.stacks)
		add_stack(&graph, *stack, (uint64_t[SIDES]){});
	describe_profile(profile, &graph.facts);
	write_graph(&graph, out);
}

/* A frame is as wide as both sides together, so code that is gone still shows. */
void flame_write_diff(const struct diff *diff, const char *subject, FILE *out)
{
	scoped(graph_deinit) struct graph graph = graph_create(diff, subject);
	double unit = MIN(diff->weights[BEFORE], diff->weights[AFTER]);

	vec_for_each(stack, &diff->stacks) {
		double both = diff_percent(diff, stack->counts, BEFORE) +
			      diff_percent(diff, stack->counts, AFTER);
		uint64_t width = (uint64_t)MIN(2 * both / unit + 1, (double)(1UL << 53)) / 2;

		add_stack(&graph, (struct folded_stack){ stack->frames, stack->depth, width },
			  stack->counts);
	}
	buffer_printf(&graph.facts,
		      "%" PRIu64 " and %" PRIu64
		      " samples · percentages are of %s · a width is both sides together",
		      diff->samples[BEFORE], diff->samples[AFTER],
		      diff->is_cpu ? "one CPU" : "each profile");
	write_graph(&graph, out);
}
