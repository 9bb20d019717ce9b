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
	size_t depth;
};

typedef VEC(struct node) node_vec;

static const struct folded_frame root_frame = { "all", ROLE_GROUP };

/* The stacks are sorted, so those that share a prefix are neighbours. Parents come first. */
static void build_nodes(const struct folded *folded, node_vec *nodes)
{
	scoped_vec VEC(size_t) path = {};
	uint64_t position = 0;

	vec_push(nodes, (struct node){ .frame = &root_frame });
	vec_push(&path, 0);
	vec_for_each(stack, &folded->stacks) {
		size_t shared = 1;

		while (shared < path.count && shared <= stack->depth &&
		       nodes->items[path.items[shared]].frame == stack->frames[shared - 1])
			shared++;
		for (path.count = shared; path.count <= stack->depth;) {
			vec_push(nodes, (struct node){ .frame = stack->frames[path.count - 1],
						       .start = position,
						       .depth = path.count });
			vec_push(&path, nodes->count - 1);
		}
		vec_for_each(index, &path)
			nodes->items[*index].total += stack->count;
		nodes->items[vec_last(&path)].self += stack->count;
		position += stack->count;
	}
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

static const struct {
	char class;
	const char *legend;
} roles[] = {
	[ROLE_GROUP] = { 'g', "container" },  [ROLE_TASK] = { 'p', "process" },
	[ROLE_MARK] = { 'x', "cut or lost" }, [ROLE_NATIVE] = { 'n', "native" },
	[ROLE_INLINED] = { 'i', "inlined" },  [ROLE_KERNEL] = { 'k', "kernel" },
	[ROLE_JIT] = { 'j', "JIT" },
};

static void write_node(const struct node *node, uint64_t all, FILE *out)
{
	const char *name = node->frame->name;
	double scale = 100.0 / (double)all;

	fprintf(out,
		"<svg class=\"%c s%u\" x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\" data-n=\"%" PRIu64
		" %" PRIu64 " %" PRIu64 "\"><title>",
		roles[node->frame->role].class, (unsigned int)(hash_string(name) % SHADES),
		(double)node->start * scale, HEADER_HEIGHT + node->depth * ROW_HEIGHT,
		(double)node->total * scale, ROW_HEIGHT - 1, node->start, node->total, node->self);
	write_text(name, SIZE_MAX, out);
	fprintf(out,
		" (%" PRIu64
		" samples, %.2f%%)</title><rect width=\"100%%\" height=\"16\"/><text x=\"3\" y=\"12\">",
		node->total, (double)node->total * scale);
	write_text(name, LABEL_LENGTH, out);
	fputs("</text></svg>\n", out);
}

static void write_facts(const struct profile *profile, FILE *out)
{
	scoped_quality quality = {};
	time_t start = (time_t)(profile->start_time / SECOND);
	struct tm local;
	char when[64];

	quality_add(&quality, profile);
	strftime(when, sizeof(when), "%F %T %Z", localtime_r(&start, &local));
	fprintf(out,
		"%s · %.1f s at %.0f Hz · %" PRIu64 " samples · %" PRIu64
		" lost · %.1f%% truncated",
		when, clock_seconds(profile->duration),
		profile->period ? 1 / clock_seconds(profile->period) : 0, quality.samples,
		quality.lost, 100 - quality_percent(quality.whole, quality.samples));
}

static void write_legend(FILE *out)
{
	size_t x = 10;

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		fprintf(out,
			"<circle class=\"%c\" cx=\"%zu\" cy=\"64\" r=\"5\"/><text class=\"note\" x=\"%zu\" y=\"68\">%s</text>\n",
			roles[i].class, x + 5, x + 14, roles[i].legend);
		x += 30 + 6 * strlen(roles[i].legend);
	}
}

static void write_header(const struct profile *profile, const char *subject, size_t merged,
			 uint64_t widest, FILE *out)
{
	scoped_buffer title = {};

	text_add_printable(&title, subject);
	fputs("<text id=\"heading\" x=\"10\" y=\"24\">CPU time of ", out);
	write_text(title.items, SIZE_MAX, out);
	fputs("</text>\n<text class=\"note\" x=\"10\" y=\"46\">", out);
	write_facts(profile, out);
	if (merged)
		fprintf(out,
			" · %zu frames of at most %" PRIu64
			" samples are merged into their callers",
			merged, widest);
	fputs("</text>\n", out);
	write_legend(out);
	fprintf(out, "<text id=\"details\" x=\"10\" y=\"93\">%s</text>\n",
		profile->samples.count ? "" : "No samples.");
}

void flame_write(const struct profile *profile, const struct fold_style *style, const char *subject,
		 FILE *out)
{
	scoped_folded folded = {};
	scoped_vec node_vec nodes = {};
	size_t deepest = 0;

	folded_init(&folded, profile, style);
	build_nodes(&folded, &nodes);

	size_t built = nodes.count;
	uint64_t all = nodes.items[0].total, widest = drop_narrow_nodes(&nodes);

	vec_for_each(node, &nodes)
		deepest = MAX(deepest, node->depth);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style><![CDATA[\n%s]]></style>\n",
		HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT, flame_style);
	write_header(profile, subject, built - nodes.count, widest, out);
	fputs("<g id=\"frames\">\n", out);
	for (size_t i = 0; all && i < nodes.count; i++)
		write_node(&nodes.items[i], all, out);
	fprintf(out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}
