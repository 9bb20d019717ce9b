/*
 * Each frame is a nested <svg> placed in percent, so the graph fills any window and clips its
 * labels with no script. The root is at the top: a page opens there, however deep one stack goes.
 */
#include "view/flame.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/memory.h"
#include "profile/totals.h"
#include "view/tree.h"

#define HEADER_HEIGHT 126
#define ROW_HEIGHT 17
#define SHADES 4
#define LABEL_LENGTH 160 /* no window shows more; the tooltip has all */

/* What keeps a browser quick. The narrowest frames are merged into their callers to fit. */
#define MAX_FRAMES 9000
#define MAX_FRAME_BYTES (1560 * KIB)
#define MARKUP_PER_FRAME 270
/* The inverted graph is made from all stacks, not from the frames that are drawn. */
#define MAX_DATA_BYTES (300 * KIB)
#define DATA_PER_FRAME 36

EMBED(flame_script, "src/view/flame.js");
EMBED(flame_style, "src/view/flame.css");

struct graph {
	struct tree tree;
	struct tree inverted;	 /* empty for a difference */
	const struct diff *diff; /* NULL for one profile */
	const char *event;
	char *heading;
	struct buffer facts;
};

#define scoped_graph scoped(graph_deinit) struct graph

static void graph_deinit(struct graph *graph)
{
	tree_deinit(&graph->tree);
	tree_deinit(&graph->inverted);
	free(graph->heading);
	vec_free(&graph->facts);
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

static size_t markup_size(const struct node *node)
{
	size_t length = escaped_length(node->frame->name);

	return MARKUP_PER_FRAME + length + MIN(length, 5UL * LABEL_LENGTH);
}

static size_t data_size(const struct node *node)
{
	return DATA_PER_FRAME + escaped_length(node->frame->name);
}

/* Keeps what fits in `room` bytes, and returns a note on the rest, or NULL. */
static char *drop_narrow_nodes(struct tree *tree, size_t (*size_of)(const struct node *),
			       size_t room, const char *event)
{
	size_t kept = 0, bytes = 0, dropped;
	char widest[AMOUNT_TEXT_SIZE];

	vec_sort(&tree->nodes, by_importance);
	while (kept < MIN(tree->nodes.count, MAX_FRAMES) &&
	       (bytes += size_of(&tree->nodes.items[kept])) <= room)
		kept++;
	dropped = tree->nodes.count - kept + tree->dropped;
	profile_format_amount(event,
			      MAX(kept < tree->nodes.count ? tree->nodes.items[kept].total : 0,
				  tree->least - !!tree->least),
			      widest);
	tree->nodes.count = kept;
	vec_sort(&tree->nodes, by_position);
	return dropped ? mem_printf("%zu frames of at most %s are merged into their %s", dropped,
				    widest, size_of == markup_size ? "callers" : "callees")
		       : NULL;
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
	double scale = 100.0 / (double)tree_total(&graph->tree);
	char total[AMOUNT_TEXT_SIZE];

	fputs("<svg class=\"", out);
	write_class(diff, node, out);
	fprintf(out,
		"\" x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\" data-n=\"%" PRIu64
		" %" PRIu64 " %" PRIu64 "\"><title>",
		(double)node->start * scale, HEADER_HEIGHT + node->depth * ROW_HEIGHT,
		(double)node->total * scale, ROW_HEIGHT - 1, node->start, node->total, node->self);
	write_text(node->frame->name, SIZE_MAX, out);
	if (diff) {
		const char *unit = event_is_memory(diff->event) ? " MiB" : "%";

		fprintf(out, " (from %.2f%s to %.2f%s)", diff_percent(diff, node->sides, BEFORE),
			unit, diff_percent(diff, node->sides, AFTER), unit);
	} else {
		fputs(" (", out);
		write_text(profile_format_amount(graph->event, node->total, total), SIZE_MAX, out);
		if (node->waits)
			fprintf(out, ", %" PRIu64 " wait%s of up to %s", node->waits,
				node->waits == 1 ? "" : "s",
				clock_format_duration(node->longest * MICROSECOND, total));
		fprintf(out, ", total %.2f%%, self %.2f%%)", (double)node->total * scale,
			(double)node->self * scale);
	}
	fputs("</title><rect width=\"100%\" height=\"16\"/><text x=\"3\" y=\"12\">", out);
	write_text(node->frame->name, LABEL_LENGTH, out);
	fputs("</text></svg>\n", out);
}

/* For the script: the event, what was merged, and then a line for each frame. */
static void write_inverted(struct graph *graph, FILE *out)
{
	scoped_free char *merged =
		drop_narrow_nodes(&graph->inverted, data_size, MAX_DATA_BYTES, graph->event);
	scoped_free char *head = mem_printf("%s\n%s", graph->event ?: "samples", merged ?: "");

	fputs("<metadata id=\"inverted\">", out);
	write_text(head, SIZE_MAX, out);
	vec_for_each(node, &graph->inverted.nodes) {
		fprintf(out, "\n%zu %" PRIu64 " %" PRIu64 " ", node->depth, node->start,
			node->total);
		write_class(NULL, node, out);
		putc(' ', out);
		write_text(node->frame->name, SIZE_MAX, out);
	}
	fputs("</metadata>\n", out);
}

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
	scoped_buffer printable = {};

	text_add_printable(&printable, text);
	fprintf(out, "<text %s>", attributes);
	write_text(printable.items ?: "", SIZE_MAX, out);
	fputs("</text>\n", out);
}

static void write_graph(struct graph *graph, FILE *out)
{
	scoped_free char *merged =
		drop_narrow_nodes(&graph->tree, markup_size, MAX_FRAME_BYTES, graph->event);
	size_t deepest = 0;

	vec_for_each(node, &graph->tree.nodes)
		deepest = MAX(deepest, node->depth);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style><![CDATA[\n%s]]></style>\n",
		HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT, flame_style);
	write_line("id=\"heading\" x=\"10\" y=\"24\"", graph->heading, out);
	write_line("class=\"note\" x=\"10\" y=\"46\"", graph->facts.items, out);
	write_legend(graph, out);
	write_line("id=\"merged\" class=\"note\" x=\"100%\" dx=\"-10\" y=\"93\"", merged ?: "",
		   out);
	write_line("id=\"details\" x=\"10\" y=\"115\"",
		   tree_total(&graph->tree) ? "" : "No samples.", out);
	fprintf(out, "<g id=\"frames\"%s>\n", graph->diff ? " class=\"difference\"" : "");
	vec_for_each(node, &graph->tree.nodes)
		if (node->total)
			write_node(graph, node, out);
	fputs("</g>\n", out);
	if (!graph->diff)
		write_inverted(graph, out);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

static void describe_memory(const struct profile *profile, struct buffer *facts)
{
	char when[CLOCK_TEXT_SIZE], amount[AMOUNT_TEXT_SIZE];
	uint64_t all = 0, latest = 0;
	struct totals with_stack = {};
	bool has_kill = false;

	vec_for_each(sample, &profile->samples) {
		all += (*sample)->count;
		latest = MAX(latest, (*sample)->held_at);
		has_kill |= (*sample)->held == HELD_AT_KILL;
		if (!memory_is_remainder(*sample))
			totals_add_sample(&with_stack, *sample);
	}
	if (latest)
		buffer_printf(facts, "%s · ", clock_format(latest, when));
	buffer_printf(
		facts,
		"%s held%s, by who first touched it · %.1f%% with no stack · %.1f%% truncated",
		profile_format_bytes(all, amount),
		has_kill ? " (at the kill, where there was one)" : "",
		100 - totals_percent(with_stack.samples, all),
		100 - totals_percent(with_stack.complete, with_stack.samples));
}

static void describe_profile(const struct profile *profile, struct buffer *facts)
{
	char when[CLOCK_TEXT_SIZE], amount[AMOUNT_TEXT_SIZE];
	struct totals totals = totals_of(profile);

	if (profile->start_time)
		buffer_printf(facts, "%s · ", clock_format(profile->start_time, when));
	if (profile->duration)
		buffer_printf(facts, "%.1f s ", clock_seconds(profile->duration));
	if (profile->period && !profile->event)
		buffer_printf(facts, "at %.0f Hz ", 1 / clock_seconds(profile->period));
	buffer_printf(facts, "%s%s%s · %.1f%% lost · %.1f%% truncated",
		      profile->duration ? "· " : "",
		      profile_format_amount(profile->event, totals.samples, amount),
		      event_is_time(profile->event) ? " of threads' time" : "",
		      100 - totals_percent(totals.samples, totals.samples + totals.lost),
		      100 - totals_percent(totals.complete, totals.samples));
}

void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out)
{
	scoped_graph graph = {
		.event = profile->event,
		.heading = mem_printf("%s of %s", profile_event_title(profile->event), subject),
	};
	scoped_folded folded = {};

	folded_init(&folded, profile, style);
	tree_add_all(&graph.tree, &folded);
	tree_add_inverted(&graph.inverted, &folded);
	(event_is_memory(profile->event) ? describe_memory : describe_profile)(profile,
									       &graph.facts);
	write_graph(&graph, out);
}

/* A frame is as wide as both sides together, so code that is gone still shows. */
void flame_write_diff(const struct diff *diff, const char *subject, FILE *out)
{
	scoped_graph graph = { .diff = diff, .event = diff->event, .heading = mem_strdup(subject) };
	double unit = MIN(diff->weights[BEFORE], diff->weights[AFTER]);
	char amounts[SIDES][AMOUNT_TEXT_SIZE];

	vec_for_each(stack, &diff->stacks) {
		double both = diff_percent(diff, stack->counts, BEFORE) +
			      diff_percent(diff, stack->counts, AFTER);
		uint64_t width = (uint64_t)MIN(2 * both / unit + 1, (double)(1UL << 53)) / 2;

		tree_add(&graph.tree,
			 (struct folded_stack){
				 .frames = stack->frames, .depth = stack->depth, .count = width },
			 stack->counts);
	}
	buffer_printf(&graph.facts, "%s and %s · %s%s · a width is both sides together",
		      profile_format_amount(diff->event, diff->samples[BEFORE], amounts[BEFORE]),
		      profile_format_amount(diff->event, diff->samples[AFTER], amounts[AFTER]),
		      event_is_memory(diff->event) ? "" : "percentages are of ", diff_basis(diff));
	write_graph(&graph, out);
}
