/*
 * Each frame is a nested <svg> placed in percent, so the graph fills any window and clips its
 * labels with no script. The root is at the top: a page opens there, however deep one stack goes.
 */
#include "view/flame.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/hash.h"
#include "view/facts.h"
#include "view/markup.h"
#include "view/name_parts.h"
#include "view/tree.h"

#define HEADER_HEIGHT 126
#define ROW_HEIGHT 17
#define SHADES 4
#define LABEL_LENGTH 160  /* no window shows more of a name's part; the tooltip has all */
#define USUAL_COLUMNS 180 /* characters across a window, until the script has measured it */
#define LARGEST_CHANGES 3

/* What keeps a browser quick. The narrowest frames are merged into their callers to fit. */
#define MAX_FRAMES 9000
#define MAX_FRAME_BYTES (1560 * KIB)
#define MARKUP_PER_FRAME 300
#define NARROWEST 20000 /* one part in this many */
/* The inverted graph is made from all stacks, not from the frames that are drawn. */
#define MAX_DATA_BYTES (300 * KIB)
#define DATA_PER_FRAME 40

EMBED(flame_script, BUILD_DIRECTORY "/gen/svg.js");
EMBED(flame_style, BUILD_DIRECTORY "/gen/svg.css");

struct graph {
	const struct folded *folded;
	const struct diff *diff; /* NULL for one profile */
	const char *event;
	char *heading;
	struct buffer facts;
	struct tree tree; /* the upright one, and later the inverted one */
};

#define scoped_graph scoped(graph_deinit) struct graph

static void graph_deinit(struct graph *graph)
{
	tree_deinit(&graph->tree);
	free(graph->heading);
	vec_free(&graph->facts);
}

/* ---- Choosing frames ---- */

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

static size_t size_of(const struct graph *graph, const struct node *node, bool inverted)
{
	size_t name = markup_length(node->frame->name);
	size_t library = markup_length(node->frame->library ?: "");

	if (inverted)
		return (graph->diff ? 3 : 1) * DATA_PER_FRAME + library + name;
	return MARKUP_PER_FRAME + library + 2 * name;
}

/* Builds as much of a tree as fits, and returns a note on the rest, or NULL. */
static char *build_tree(struct graph *graph, bool inverted)
{
	size_t kept = 0, bytes = 0, room = inverted ? MAX_DATA_BYTES : MAX_FRAME_BYTES;
	struct tree *tree = &graph->tree;
	char amount[AMOUNT_TEXT_SIZE];
	uint64_t total = 0;

	vec_for_each(stack, &graph->folded->stacks)
		total += stack->count;

	/* The limit on nodes only bounds memory: many more than will be kept are built. */
	struct tree_options options = { inverted, 0, 20 * MAX_FRAMES, graph->diff, NULL };

	if (graph->folded->stacks.count > MAX_FRAMES)
		options.least = total / NARROWEST;
	while (!tree_build(tree, graph->folded, options) && options.least <= total)
		options.least = MAX(4 * options.least + 2, total / NARROWEST);
	vec_sort(&tree->nodes, by_importance);
	while (kept < MIN(tree->nodes.count, MAX_FRAMES) &&
	       (bytes += size_of(graph, &tree->nodes.items[kept], inverted)) <= room)
		kept++;

	uint64_t widest =
		kept < tree->nodes.count ? tree->nodes.items[kept].total : tree->widest_left_out;

	tree->nodes.count = kept;
	vec_sort(&tree->nodes, by_position);
	if (graph->diff)
		snprintf(amount, sizeof(amount), "%.2g%% of the width",
			 100 * (double)widest / (double)MAX(total, 1UL));
	else
		profile_format_amount(graph->event, widest, amount);
	return widest ? mem_printf("frames of at most %s are merged into their %s", amount,
				   inverted ? "callees" : "callers")
		      : NULL;
}

/* ---- Colours ---- */

struct key {
	const char *class, *legend;
};

static const struct key role_keys[] = {
	[ROLE_GROUP] = { "g", "container" },
	[ROLE_TASK] = { "p", "process" },
	[ROLE_MARK] = { "x", "truncated or lost" },
	[ROLE_NATIVE] = { "n", "native" },
	[ROLE_INLINED] = { "i", "inlined" },
	[ROLE_KERNEL] = { "k", "kernel" },
	[ROLE_JIT] = { "j", "interpreted or JIT" },
	[ROLE_WAIT] = { "w", "reason for waiting" },
	[ROLE_JIT + 1] = {},
};

enum {
	GREW,
	SHRANK,
	GREW_ALONG,
	SHRANK_ALONG,
	NOISE
};

static const struct key change_keys[] = {
	[GREW] = { "x", "grew" },
	[SHRANK] = { "k", "shrank" },
	[GREW_ALONG] = { "x along", "grew with a caller or callee" },
	[SHRANK_ALONG] = { "k along", "shrank with one" },
	[NOISE] = { "p", "within sampling noise" },
	{},
};

/* NULL for the root. */
static const struct diff_function *function_of(const struct diff *diff, const struct node *node)
{
	return node->depth ? &diff->functions.items[node->frame->number] : NULL;
}

/*
 * A function with many callers may change by too little under each to be told from noise, so all
 * its frames take its colour. The more it changed, the stronger the shade.
 */
static void write_change_class(const struct diff *diff, const struct node *node, FILE *out)
{
	const struct diff_function *function = function_of(diff, node);
	double own = function ? function->own_change : 0, change = diff_change(diff, node->sides);
	bool is_noise = diff_is_noise(diff, node->sides);

	if (function && own != 0 && (is_noise || own * change > 0)) {
		double before = diff_percent(diff, function->total, BEFORE);
		double after = diff_percent(diff, function->total, AFTER);

		fprintf(out, "%s s%u", change_keys[own > 0 ? GREW : SHRANK].class,
			(unsigned int)((SHADES - 1) * MIN(before, after) / MAX(before, after)));
	} else {
		fputs(change_keys[is_noise     ? NOISE
				  : change > 0 ? GREW_ALONG
					       : SHRANK_ALONG]
			      .class,
		      out);
	}
}

static void write_class(const struct graph *graph, const struct node *node, FILE *out)
{
	if (graph->diff)
		write_change_class(graph->diff, node, out);
	else
		fprintf(out, "%s s%u", role_keys[node->frame->role].class,
			(unsigned int)(hash_string(node->frame->name) % SHADES));
}

/* ---- Frames ---- */

static const char *unit_of(const struct diff *diff)
{
	return event_is_memory(diff->event) ? " MiB" : "%";
}

static void add_change(const struct diff *diff, const uint64_t counts[SIDES], struct buffer *text)
{
	buffer_printf(text, "from %.2f%s to %.2f%s", diff_percent(diff, counts, BEFORE),
		      unit_of(diff), diff_percent(diff, counts, AFTER), unit_of(diff));
}

/* What a tooltip says after the name. The script needs it to have no parentheses. */
static void describe(const struct graph *graph, const struct node *node, struct buffer *text)
{
	double scale = 100.0 / (double)tree_total(&graph->tree);
	char amount[AMOUNT_TEXT_SIZE];

	if (graph->diff) {
		const struct diff_function *function = function_of(graph->diff, node);

		add_change(graph->diff, node->sides, text);
		if (function && memcmp(function->total, node->sides, sizeof(node->sides)) != 0) {
			buffer_add_string(text, "; in all its frames, ");
			add_change(graph->diff, function->total, text);
		}
		return;
	}
	buffer_add_string(text, profile_format_amount(graph->event, node->total, amount));
	if (node->waits)
		buffer_printf(text, ", %" PRIu64 " wait%s of up to %s", node->waits,
			      node->waits == 1 ? "" : "s",
			      clock_format_duration(node->longest * MICROSECOND, amount));
	buffer_printf(text, ", total %.2f%%, self %.2f%%", (double)node->total * scale,
		      (double)node->self * scale);
}

/* For the script: the start, total and self; and in a difference, the two sides. */
static void write_numbers(const struct graph *graph, const struct node *node, FILE *out)
{
	fprintf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64, node->start, node->total, node->self);
	for (int side = 0; graph->diff && side < SIDES; side++)
		fprintf(out, " %.5g", diff_percent(graph->diff, node->sides, side));
}

/* The class "cut1" hides the first part of the label, and "cut2" the second too. */
static void write_label(const char *name, struct name_parts parts, FILE *out)
{
	fputs("<text x=\"3\" y=\"12\">", out);
	if (parts.own) {
		fputs("<tspan>", out);
		markup_write_start(name, parts.class, out);
		fputs("</tspan><tspan>", out);
		markup_write_start(name + parts.class, parts.own - parts.class, out);
		fputs("</tspan>", out);
	}
	markup_write_start(name + parts.own, LABEL_LENGTH, out);
	fputs("</text>", out);
}

static void write_node(const struct graph *graph, const struct node *node, FILE *out)
{
	const char *name = node->frame->name;
	struct name_parts parts = name_parts_of(node->frame);
	double scale = 100.0 / (double)tree_total(&graph->tree);
	double columns = (double)node->total * scale / 100 * USUAL_COLUMNS;
	scoped_buffer description = {};

	fputs("<svg class=\"", out);
	write_class(graph, node, out);
	if (parts.own && (double)strlen(name) > columns)
		fputs((double)strlen(name + parts.class) > columns ? " cut2" : " cut1", out);
	fprintf(out, "\" x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\" data-n=\"",
		(double)node->start * scale, HEADER_HEIGHT + node->depth * ROW_HEIGHT,
		(double)node->total * scale, ROW_HEIGHT - 1);
	write_numbers(graph, node, out);
	if (*folded_suffix(node->frame))
		fprintf(out, "\" data-s=\"%s", folded_suffix(node->frame));
	if (node->frame->library) {
		fputs("\" data-l=\"", out);
		markup_write(node->frame->library, out);
	}
	fputs("\"><title>", out);
	describe(graph, node, &description);
	markup_write(name, out);
	fputs(" (", out);
	markup_write(description.items, out);
	fputs(")</title><rect width=\"100%\" height=\"16\"/>", out);
	write_label(name, parts, out);
	fputs("</svg>\n", out);
}

/* For the script: the unit, what was merged, and then a line of fields for each frame. */
static void write_inverted(struct graph *graph, FILE *out)
{
	scoped_free char *merged = build_tree(graph, true);
	scoped_buffer fields = {};

	fputs("<metadata id=\"inverted\">", out);
	markup_write(graph->diff ? unit_of(graph->diff) : graph->event ?: "samples", out);
	putc('\n', out);
	markup_write(merged ?: "", out);
	vec_for_each(node, &graph->tree.nodes) {
		fprintf(out, "\n%zu\t", node->depth);
		write_numbers(graph, node, out);
		putc('\t', out);
		write_class(graph, node, out);
		buffer_clear(&fields);
		if (graph->diff)
			describe(graph, node, &fields);
		buffer_add_string(&fields, "\t");
		name_parts_add_fields(&fields, node->frame);
		putc('\t', out);
		markup_write_start(fields.items, SIZE_MAX, out);
	}
	fputs("</metadata>\n", out);
}

/* ---- The page ---- */

static void write_legend(const struct graph *graph, FILE *out)
{
	size_t x = 10;

	for (const struct key *key = graph->diff ? change_keys : role_keys; key->class; key++) {
		if (key == &role_keys[ROLE_WAIT] && !event_is_time(graph->event))
			continue;
		fprintf(out,
			"<circle class=\"%s\" cx=\"%zu\" cy=\"64\" r=\"5\"/><text class=\"note\" x=\"%zu\" y=\"68\">%s</text>\n",
			key->class, x + 5, x + 14, key->legend);
		x += 28 + 13 * strlen(key->legend) / 2;
	}
}

static void write_line(const char *attributes, const char *text, FILE *out)
{
	fprintf(out, "<text %s>", attributes);
	markup_write(text, out);
	fputs("</text>\n", out);
}

static void write_graph(struct graph *graph, FILE *out)
{
	scoped_free char *merged = build_tree(graph, false);
	size_t deepest = 0;

	vec_for_each(node, &graph->tree.nodes)
		deepest = MAX(deepest, node->depth);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n<title>",
		HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT);
	markup_write(graph->heading, out);
	fprintf(out, "</title>\n<style><![CDATA[\n%s]]></style>\n<g id=\"header\">\n", flame_style);
	write_line("id=\"heading\" x=\"10\" y=\"24\"", graph->heading, out);
	write_line("id=\"facts\" class=\"note\" x=\"10\" y=\"46\"", graph->facts.items, out);
	write_legend(graph, out);
	write_line("id=\"merged\" class=\"note\" x=\"10\" y=\"90\"", merged ?: "", out);
	if (!tree_total(&graph->tree))
		write_line("x=\"10\" y=\"115\"", "No samples.", out);
	fprintf(out, "</g>\n<g id=\"frames\"%s>\n", graph->diff ? " class=\"difference\"" : "");
	vec_for_each(node, &graph->tree.nodes)
		if (node->total)
			write_node(graph, node, out);
	fputs("</g>\n", out);
	write_inverted(graph, out);
	fprintf(out, "<script><![CDATA[\n\"use strict\";\n{\n%s}\n]]></script>\n</svg>\n",
		flame_script);
}

void flame_write_folded(const struct flame_data *data, const char *subject, FILE *out)
{
	const char *event = data->profile->event;
	scoped_graph graph = {
		.folded = data->folded,
		.event = event,
		.heading = mem_printf("%s of %s", profile_event_title(event), subject),
	};

	if (event_is_memory(event))
		facts_of_memory(data->profile, &graph.facts);
	else
		facts_of_samples(data->profile, event, data->totals, &graph.facts);
	write_graph(&graph, out);
}

void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out)
{
	struct fold_style with_libraries = *style;
	scoped_folded folded = {};

	with_libraries.libraries = true;
	fold_profile(&folded, profile, &with_libraries);
	flame_write_folded(&(struct flame_data){ &folded, totals_of(profile), profile }, subject,
			   out);
}

void flame_write_diff(const struct diff *diff, const char *subject, FILE *out)
{
	scoped_graph graph = { .folded = &diff->folded,
			       .diff = diff,
			       .event = diff->event,
			       .heading = mem_strdup(subject) };
	char amounts[SIDES][AMOUNT_TEXT_SIZE];

	for (size_t i = 0; i < MIN(diff->ranking.count, LARGEST_CHANGES); i++) {
		const struct diff_function *function = diff->ranking.items[i];

		if (function->own_change != 0)
			buffer_printf(&graph.facts, "%s%.80s %+.2f%s · ",
				      i ? "" : "Largest changes: ", function->frame->name,
				      function->own_change, unit_of(diff));
	}
	buffer_printf(&graph.facts, "%s and %s · %s · a width is both sides together",
		      profile_format_amount(diff->event, diff->samples[BEFORE], amounts[BEFORE]),
		      profile_format_amount(diff->event, diff->samples[AFTER], amounts[AFTER]),
		      diff->basis.items);
	write_graph(&graph, out);
}
